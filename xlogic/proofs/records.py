"""Obligations at the record level, as facts of the checker's claim about a row's records."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.problem.aggregates import FUNCTIONS, NOBODY
from xlogic.problem.cost import Budget
from xlogic.proofs.checker import Json
from xlogic.proofs.prover import Prover, bonus_of
from xlogic.proofs.refusal import NEAR_TIE, UNPROVABLE, refuse
from xlogic.queries.records.context import RecordContext
from xlogic.queries.records.deletions import deletions_for
from xlogic.queries.records.responsibility import Pairs, lineage_of, two_points
from xlogic.results.obligations import HasResponsibility, IsAxp, IsCxp, IsNearest
from xlogic.results.scores import Cause
from xlogic.solvers.oracle import GAP, NoProof, Sat
from xlogic.solvers.records.backend import RecordSearch
from xlogic.solvers.records.proof import Refutation


def claim_about_records(obligation: Any, context: RecordContext, prover: Prover) -> Json:
    prover.require_checker("no formula states an answer about records")
    if not context.sure:
        refuse(NEAR_TIE)
    if context.layout.derived:
        refuse("no claim states an answer about records whose model has formulas")
    records = context.records
    aggregates = [
        {"feature": one.variable, "function": FUNCTIONS[one.function], "values": _listed(one.values)}
        for one in records.aggregates
    ]
    return {
        "kind": "records",
        "row": _listed(context.row),
        "class": context.label,
        "records": records.names,
        "parents": [None if parent == NOBODY else parent for parent in records.parents.tolist()],
        "aggregates": aggregates,
        "facts": list(Facts(context, prover).of(obligation)),
    }


def _listed(values: Floats) -> Json:
    return [value if value == value else None for value in values.tolist()]


class Facts:
    """Finds the witnesses and the proofs of the facts about one row."""

    def __init__(self, context: RecordContext, prover: Prover) -> None:
        self.context, self.deadline, self.ones = context, prover.deadline, np.ones(len(context.level))
        self.pairs: Pairs = {}

    def of(self, obligation: Any) -> Iterator[Json]:
        context, oracle = self.context, self.context.oracle
        match obligation:
            case IsAxp(_, names, minimal, False):
                yield self._reason(sorted(context.level.groups(names, "features")), minimal)
            case IsCxp(_, names, minimal, smallest, point, excluded):
                held = context.others(context.level.groups(names, "features"))
                yield {"kind": "flip", "target": None, **self._witness(self._flip(held) if point is None else point)}
                if minimal:
                    held = context.level.groups(excluded, "exclude") if smallest else held
                    yield self._least(oracle, None, held, self.ones, len(names) - 1)
            case IsNearest(_, request, point, least, _, ()) if request is not None:
                oracle, is_held, prices, _ = deletions_for(context, request)
                target = None if oracle is context.oracle else context.labels.index(request.target)
                if point is not None:
                    yield {"kind": "flip", "target": target, **self._witness(point)}
                budget = least - 1 if (prices % 1 == 0).all() else least * (1 - 1e-9) - 1e-9
                budget = min(budget, np.inf if request.max_changes is None else request.max_changes)
                if budget >= 0 or point is None:
                    yield self._least(oracle, target, np.flatnonzero(is_held).tolist(), prices, budget)
            case HasResponsibility(_, "contingency", causes):
                yield self._responsibility([causes[name] for name in context.level.names])
            case _:
                refuse("no claim about records states a smallest reason, a later counterfactual, or all the reasons")

    def _witness(self, point: Floats | Bools) -> Json:
        row = self.context.records.features(self.context.row, point)
        return {"deleted": np.flatnonzero(point).tolist(), "row": _listed(row)}

    def _flip(self, kept: Iterable[int]) -> Floats:
        """Deletions that flip the class and spare some records, which are known not to suffice."""
        answer = self.context.oracle.solve(self.context.grouped.box(kept), self.deadline)
        assert isinstance(answer, Sat)
        return answer.values

    def _reason(self, kept: list[int], minimal: bool) -> Json:
        needed = [self._witness(self._flip(set(kept) - {record})) for record in kept] if minimal else None
        return {"kind": "reason", "kept": kept, "proofs": self._none(self.context.oracle, kept), "needed": needed}

    def _least(self, oracle: RecordSearch, target: int | None, held: list[int], prices: Floats, budget: float) -> Json:
        fact = {"kind": "least", "target": target, "held": held, "weights": prices.tolist()}
        proofs = self._none(oracle, held, prices, budget)
        return fact | {"budget": float(budget) if budget < np.inf else None, "proofs": proofs}

    def _responsibility(self, causes: list[Cause]) -> Json:
        """No contingency can have as many records as there are, so that number stands for none."""
        fewest = [min(round(1 / cause.upper) - 1, len(causes)) if cause.upper else len(causes) for cause in causes]
        common, facts = min(fewest, default=0), []
        for record, (cause, own) in enumerate(zip(causes, fewest, strict=True)):
            fact = {"fewest": own, "witness": list(map(self._witness, cause.pair)) or None}
            facts.append(fact | (self._no_contingency(record, own - 1) if own > common else {}))
        proofs = self._none(self.context.oracle, [], self.ones, common) if common else None
        return {"kind": "responsibility", "common": common, "proofs": proofs, "causes": facts}

    def _no_contingency(self, record: int, budget: int) -> Json:
        """It is far cheaper, and often enough, to show that no flip deletes the record and so few others."""
        context, prices = self.context, self.ones - (np.arange(len(self.ones)) == record)
        if not context.may_matter(record):
            return {"differing": [], "proofs": None}
        lineage = lineage_of(context, record)
        box = context.grouped.box(lineage[1:])
        box[context.cells[record]] = False
        if not isinstance(context.oracle.solve(box, self.deadline, Budget(context.grouped.cost(), budget + 1)), Sat):
            return {"differing": None, "proofs": self._none(context.oracle, lineage[1:], prices, budget, record)}
        oracle, differing = two_points(context, record, self.pairs)
        return {"differing": differing, "proofs": self._none(oracle, lineage, prices, budget)}

    def _none(
        self,
        oracle: RecordSearch,
        kept: list[int],
        prices: Floats | None = None,
        budget: float = np.inf,
        gone: int = -1,
    ) -> Json:
        """The proofs that no deletions are witnesses. Under linear terms each is a gap, which is filled later."""
        disjuncts, records = oracle.over.features.disjuncts, np.arange(len(self.ones))
        steps = [[GAP] for _ in disjuncts]
        if oracle.by_cells:
            refutation = Refutation(oracle.over, oracle.by_cells, self.ones if prices is None else prices, budget)
            try:
                steps = refutation.steps(records != gone, ~np.isin(records, kept), self.deadline)
            except NoProof:
                refuse(UNPROVABLE)
        return [{"steps": some, "bonus": bonus_of(disjunct)} for some, disjunct in zip(steps, disjuncts, strict=True)]

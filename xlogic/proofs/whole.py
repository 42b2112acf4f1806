"""Claims about all the rows of a box, or about pairs of them."""

import json
from dataclasses import replace

import numpy as np

from xlogic.arrays import Bools
from xlogic.problem.builder import class_lost
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.ordering import moved_beyond
from xlogic.problem.problem import Problem, Sum
from xlogic.proofs.checker import Json
from xlogic.proofs.form import box_of
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.rows import Claim, near, near_zero
from xlogic.results.obligations import (
    BoxImpliesClass,
    Independent,
    IsMonotone,
)
from xlogic.solvers import open_oracle
from xlogic.solvers.oracle import Sat


def forces(obligation: BoxImpliesClass, prover: Prover) -> Claim:
    model, box, label, point, _ = obligation
    sought = Sought(f"in the box that is not predicted {prover.named(label)}", model, box)
    claim = {"kind": "forces", "class": label, "box": box_of(model, box), "counterexample": None, "proofs": None}
    if point is None:
        claim |= _example(model, box, prover)
        return model, claim | {"proofs": prover.none(sought, open_oracle(model.not_class(label)))}
    return model, claim | {"counterexample": prover.one(sought, model.not_class(label), point)}


def ignores(obligation: Independent, prover: Prover) -> Claim:
    model, features, pair = obligation
    box, proofs, differing = model.space.open, [], np.array(sorted(features), np.int64)
    only = f"only in {json.dumps([model.layout.names[v] for v in differing])}"
    for label in () if pair or not features else range(model.classifier.rule.count - 1):
        problem, twin = class_lost(model, label, differing)
        both = problem.space.open.copy()
        both[twin.cells] = both[: len(box)] = box
        words = f"of another class whose twin, which differs {only}, is predicted {prover.named(label)}"
        if not model.not_class(label).reads[differing].any():
            problem, words = _motionless(problem), f"{words}. No term of the model reads those"
        proofs.append(prover.none(Sought(words, model, both, twin=twin), open_oracle(problem)))
    claim = {"kind": "ignores", "features": differing.tolist(), "box": box_of(model, box), "proofs": proofs}
    if not pair:
        return model, claim | {"pair": None} | _example(model, box, prover)
    label = int(model.classifier.classify(pair[0][None])[0])
    first = Sought(f"that is predicted {prover.named(label)}", model, box)
    second = Sought(f"of another class that differs from the last {only}", model, box & near(model, pair[0], features))
    rows = [prover.one(first, model.is_class(label), pair[0]), prover.one(second, model.not_class(label), pair[1])]
    return model, claim | {"pair": rows}


def monotone(obligation: IsMonotone, prover: Prover) -> Claim:
    model, v, sign, label, pair, ranks, step = obligation
    if not (pair or model.not_class(label).reads[v]):
        return ignores(Independent(model, (v,)), prover)
    claim = {"kind": "monotone", "feature": v, "class": label, "sign": sign, "step": step, "pair": None}
    if not model.space.ordered[v]:
        claim["order"] = np.argsort(ranks)[: np.count_nonzero(~np.isnan(ranks))].tolist()
    box, name = model.space.open, json.dumps(model.layout.names[v])
    if pair:
        first = Sought(f"that is predicted {prover.named(label)}", model, box)
        second = Sought(f"of another class that differs from the last only in {name}", model, near(model, pair[0], [v]))
        rows = [prover.one(first, model.is_class(label), pair[0]), prover.one(second, model.not_class(label), pair[1])]
        return model, claim | {"pair": rows, "step": 0.0}
    # The checker has the inequality between the two values by itself, and knows none of the search's lemmas on it.
    problem, twin = moved_beyond(model, v, ranks, sign, step, label, keeps_apart=not prover.has_checker)
    words = f"of another class whose twin, which comes before it in {name}, is predicted {prover.named(label)}"
    proofs = prover.none(Sought(words, model, problem.space.open, twin=twin), open_oracle(problem))
    return model, claim | {"proofs": proofs} | _example(model, box, prover)


def _example(model: ModelOnDomain, box: Bools, prover: Prover) -> Json:
    """A row of the box, or None. The checker's own judges find one only where cells decide what is in the domain."""
    if not (model.domain.region or model.comparisons or model.layout.derived):
        return {}
    if not isinstance(answer := open_oracle(model.any_class()).solve(box, prover.deadline), Sat):
        return {"example": None}
    row = model.point.read(near_zero(model, answer.values))
    return {"example": [value if value == value else None for value in row.tolist()]}


def _motionless(twins: Problem) -> Problem:
    """Where no term tells two rows apart, each difference cut is the constant -epsilon.

    A search is slow to see that.
    """
    nothing = np.zeros(0, np.int64), np.zeros(0)
    epsilons = (disjunct[-1].strictness_epsilon or 1.0 for disjunct in twins.disjuncts)  # A network has no cut.
    return replace(twins, disjuncts=tuple((Sum(-e, *nothing, 0.0, strictness_epsilon=e),) for e in epsilons))

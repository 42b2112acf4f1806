"""From one row to its record. This is all that a worker does."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xlogic.audit.claims import verdict_on
from xlogic.audit.evidence import Evidence
from xlogic.audit.limits import within_limit
from xlogic.audit.plan import Auditable, Plan
from xlogic.audit.sharing import Shared
from xlogic.binding.decisions import Decided
from xlogic.claims.names import protected_features
from xlogic.claims.rows import flip_by
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import DecisionDiffers, QueryError, XlogicError
from xlogic.files.claims import Claim
from xlogic.presentation import findings, told
from xlogic.presentation.notices import contents
from xlogic.proofs.form import compact
from xlogic.proofs.refusal import NEAR_TIE, NotWritten
from xlogic.queries.abductive import abductive
from xlogic.queries.context import Cache, QueryContext, over_records
from xlogic.queries.counterfactual import counterfactuals
from xlogic.queries.inflation import inflated
from xlogic.queries.notice import NoticeRequest, notice
from xlogic.queries.radius import robustness
from xlogic.queries.responsibility import responsibility
from xlogic.render.values import as_json, shown
from xlogic.results import Counterfactual, Notice, Result

Record = dict[str, Any]


class Outcome(NamedTuple):
    """What a worker sends back for one row, or for one question about the whole model."""

    position: int
    line: bytes  # The record, as JSON.
    certificates: dict[str, bytes]  # Each by its path within the folder, and the model that they share.


def line_of(record: Record) -> bytes:
    return within_limit(compact(record).encode() + b"\n")


class Solver:
    """Answers a plan's questions, about one row at a time or about the whole model."""

    def __init__(self, explainer: Auditable, plan: Plan) -> None:
        self.explainer, self.core, self.plan = explainer, explainer.core, plan
        self.shared = Shared(self.core.binding)
        self._protected: dict[str, np.ndarray] = {}

    def row(self, position: int, row: Mapping[Any, Any]) -> Outcome:
        certificates: dict[str, bytes] = {}
        given = row if self.plan.decisions is None else Decided(row, int(self.plan.decisions[position]))
        try:
            line = line_of({"row": position, **self._record(position, given, certificates)})
        except DecisionDiffers as error:
            classes = {"decision": as_json(error.decision), "model_prediction": as_json(error.prediction)}
            cause = f"the recorded decision is {shown(error.decision)}, but the model gives {shown(error.prediction)}"
            return self.failed(position, cause, retry=False, status="differs", **classes)
        except XlogicError as error:
            return self.failed(position, str(error), retry=False)
        except Exception as error:  # Whatever one row does, the rest go on.
            return self.failed(position, f"xlogic failed on this row: {error!r}", retry=True)
        return Outcome(position, line, certificates)

    def failed(self, position: int, cause: str, retry: bool, **fields: Any) -> Outcome:
        """With `retry` the row is not at fault, so the next run tries it again."""
        claims = [_unjudged(number, claim, cause) for number, claim in self.plan.claims_about(position)]
        record = {"row": position, "status": "failed", "problem": cause, "retry": retry, "claims": claims}
        return Outcome(position, line_of(record | fields), {})

    def about_the_model(self, evidence: Evidence, position: int, kind: str, number: int, claim: Claim) -> Outcome:
        certificates: dict[str, bytes] = {}
        record = self._verdict(number, claim, None, f"{kind}-{number}", certificates, evidence)
        return Outcome(position, line_of({"position": position, "type": kind, **record}), certificates)

    def _record(self, position: int, row: Any, certificates: dict[str, bytes]) -> Record:
        plan = self.plan
        context = self.core.context(row, "feature")
        answers = {
            (query, level): self.core.ask(row, level, plan.time_limit, self._answer, query)
            for query in plan.queries
            if query != "notice"
            for level in (
                dict.fromkeys([plan.level, *plan.score_levels]) if query == "responsibility" else [plan.level]
            )
        }
        sensitive = {
            title: self.core.ask(row, "feature", plan.time_limit, self._is_sensitive, title) for title in plan.protected
        }
        open_ = [query for (query, _), answer in answers.items() if not answer.settled]
        letter = None
        if plan.notice and context.subject.prediction in plan.notice.declined:
            letter = self.core.ask(row, plan.level, plan.time_limit, _notice, plan.notice)
            open_ += ["notice"] * (not letter.settled)
        problem = self._problem(context, open_ + ["fairness"] * (None in sensitive.values()))
        features = enumerate(context.layout.features)
        record: Record = {
            "status": "unproved" if problem else "proved" if context.subject.stand_in is None else "surrogate",
            "problem": problem,
            "prediction": as_json(context.subject.prediction),
            "values": {f.name: as_json(context.subject.value(v)) for v, f in features if not f.unread},
        }
        if unknown := [f.name for f in context.layout.features if f.is_unknown(record["values"].get(f.name))]:
            record["unknown"] = unknown
        if self.core.decisions_on(row, context):
            record["decision"] = record["prediction"]
        for (query, level), answer in answers.items():
            place = record.setdefault(query, {})
            place = place.setdefault(level, {}) if query == "responsibility" else place
            place.update(_fields(query, answer, context))
        if letter:
            record["notice"] = _notice_fields(letter)
        record["sensitive"] = sensitive
        record["claims"] = [
            self._verdict(number, claim, row, f"claim-{number}-row-{position}", certificates)
            for number, claim in plan.claims_about(position)
        ]
        # A certificate has one form of the model, and the record level's lacks the variables that tie aggregates.
        certified = [one for one in answers.values() if one.level == plan.level or not plan.over_records]
        return record | (self._certified(certified, f"row-{position}", certificates) if answers else {})

    @over_records
    def _answer(self, context: QueryContext, deadline: Deadline, query: str) -> Result:
        def solve() -> Result:
            if query == "responsibility":
                is_read = self.plan.certificates or context.subject.stand_in is not None  # A record has no witnesses.
                return responsibility(replace(context, shows_witnesses=is_read), deadline)
            alone = _without_history(context)
            if query == "counterfactual":
                return counterfactuals(alone, deadline, self.plan.request, 1)[0]
            if query == "robustness":
                return robustness(alone, deadline)
            reason = abductive(alone, deadline)
            return inflated(alone, reason, deadline) if deadline.remaining else replace(reason, proved=False)

        return self.shared.answer(context, query, solve)

    def _is_sensitive(self, context: QueryContext, deadline: Deadline, title: str) -> bool | None:
        """Whether a change of only some protected features gives the row another class."""
        if title not in self._protected:
            self._protected[title] = protected_features(context, self.plan.protected[title])
        with suppress(Unsettled):
            if context.sure:
                return flip_by(context, self._protected[title], deadline) is not None
        return None

    def _problem(self, context: QueryContext, unproved: list[str]) -> str | None:
        if not context.sure:
            return NEAR_TIE
        names = ", ".join(dict.fromkeys(unproved))
        return f"not proved within {self.plan.time_limit:g} s: {names}" if unproved else None

    def _verdict(
        self,
        number: int,
        claim: Claim,
        row: Any,
        name: str,
        certificates: dict[str, bytes],
        evidence: Evidence | None = None,
    ) -> Record:
        try:
            verdict = verdict_on(claim, self.explainer, self.plan.level, row, self.plan.time_limit)
        except XlogicError as error:
            return _unjudged(number, claim, str(error))
        fields = {field: value for field, value in verdict.to_dict().items() if field != "domain"}
        fields |= evidence(verdict) if evidence else {}
        certified = self._certified([verdict], name, certificates)
        return {"number": number, "id": claim.name, **fields, "text": told(verdict), **certified}

    def _certified(self, answers: Iterable[Any], name: str, certificates: dict[str, bytes]) -> Record:
        """The certificate is sent back with the record, since a worker may be on another machine."""
        if not self.plan.certificates:
            return {}
        answers, path, record = list(answers), f"certificates/{name}.json", dict[str, Any](certificate=None)

        def certifies(some: list[Any]) -> bool:
            obligations = [obligation for answer in some for obligation in answer.obligations]
            models: dict[str, bytes] = {}
            try:  # Writing a proof takes longer than solving did, so it gets more time.
                content = self.core.certifier.certificate(obligations, max(60.0, 3 * self.plan.time_limit), models)
            except QueryError as error:
                record.setdefault("uncertified", error.reason if isinstance(error, NotWritten) else str(error))
                return False
            certificates.update({f"certificates/{own}": model for own, model in models.items()} | {path: content})
            record["certificate"] = path
            return True

        # If no certificate can state one answer, the others still get one.
        if not certifies(answers) and len(answers) > 1:
            able = [one for one in answers if certifies([one])]
            if len(able) > 1:
                certifies(able)
        return record


def _without_history(context: QueryContext) -> QueryContext:
    """Which of several reasons, or of equally near rows, is found must not depend on what a worker did before.

    SAT and SMT solvers learn, and linear terms rank the features by the first row. The search carries nothing over.
    """
    has_memory = context.options.engine in ("sat", "smt") or context.model.classifier.linear is not None
    return replace(context, cache=Cache()) if has_memory else context


def _notice(context: QueryContext, deadline: Deadline, request: NoticeRequest) -> Notice:
    return notice(_without_history(context), deadline, request)


def _notice_fields(found: Notice) -> Record:
    """The letter's contents are kept, and not its text, so that any template can be filled in later."""
    reasons = {name: getattr(found.reasons, name) for name in ("features", "precision", "hits", "mixes")}
    advice = [{"changes": one.changes, **_derived(one), "cost": one.cost, "proved": one.proved} for one in found.advice]
    own = {name: getattr(found, name) for name in ("target", "protected", "review", "proved")}
    return dict(as_json({"reasons": reasons, "advice": advice, **own, "letter": contents(found)}))


def _fields(query: str, answer: Any, context: QueryContext) -> Record:
    # The record holds the row already, and responsibility's witnesses are left to the certificate.
    names = ["tied"] if query == "responsibility" else [n for n in answer.reported if n not in ("row", "witness")]
    fields = {name: as_json(getattr(answer, name)) for name in (*names, "proved", "engine")}
    if answer.subject.records and query != "responsibility":
        fields |= {name: value for name, value in answer.to_dict().items() if name in ("records", "deleted")}
    fields |= as_json(_derived(answer)) if query == "counterfactual" else {}
    if check := answer.surrogate:
        fields["surrogate"] = as_json(check) | {"text": [line.strip() for line in findings(check)]}
    if query == "responsibility":
        scores = {name: float(cause.score) if context.sure else 0.0 for name, cause in answer.causes.items()}
        upper = {name: float(cause.upper) if context.sure else 1.0 for name, cause in answer.causes.items()}
        return {"scores": scores, "upper": upper, **fields}
    if query == "counterfactual":
        is_known = context.sure and (answer.point is not None or answer.lower_bound == np.inf)
        return {"exists": answer.point is not None if is_known else None, **fields}
    return fields


def checks_in(record: Record) -> list[tuple[str, Record]]:
    """If a surrogate was solved, how each of a row's answers fared on the opaque model."""
    answers = [(query, record.get(query, {})) for query in ("abductive", "counterfactual")]
    answers += [(f"{level} responsibility", own) for level, own in record.get("responsibility", {}).items()]
    return [(name, answer["surrogate"]) for name, answer in answers if "surrogate" in answer]


def _unjudged(number: int, claim: Claim, cause: str) -> Record:
    return {"number": number, "id": claim.name, "holds": None, "text": [f"Undecided: {cause}"]}


def _derived(found: Counterfactual) -> dict[str, Any]:
    return {"derived": found.derived} if found.derived else {}

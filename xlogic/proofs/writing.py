"""Writing a certificate, or the same claims as SMT-LIB."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from os import PathLike
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from xlogic.binding.binding import Binding
from xlogic.binding.records import record_context_of
from xlogic.clock import Deadline, Unsettled, seconds_of
from xlogic.errors import QueryError
from xlogic.model.classifier import Classifier
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.proofs import checker
from xlogic.proofs.checker import VERSION, Json, limit_claims, limit_text
from xlogic.proofs.claims import claims_about_row
from xlogic.proofs.confirming import ModelJudge
from xlogic.proofs.filling import FillingWorld
from xlogic.proofs.form import Form, compact, domain_of, form_of
from xlogic.proofs.identity import fingerprint
from xlogic.proofs.prover import Prover, Recorder
from xlogic.proofs.records import claim_about_records
from xlogic.proofs.refusal import NotWritten, Refusal, refuse
from xlogic.proofs.rows import Claim
from xlogic.proofs.whole import forces, ignores, monotone
from xlogic.queries.context import Cache
from xlogic.queries.radius import within_radius
from xlogic.results.obligations import (
    Agree,
    BoxImpliesClass,
    GapAtMost,
    Independent,
    IsMonotone,
    Replayed,
    RulesHold,
    ScoreWithin,
    Supporting,
    Uncertifiable,
)
from xlogic.saving import save
from xlogic.solvers.options import Options


class Certifier:
    """Proves obligations about one bound model. Results keep it, so that they can be certified later."""

    def __init__(self, binding: Binding, lock: Any) -> None:
        self.binding, self.lock = binding, lock
        # Only the search records proofs, so the oracles of another engine are of no use here.
        self._cache = binding.cache if binding.options.engine == "search" else Cache()
        self._domains: WeakKeyDictionary[ModelOnDomain, tuple[str, Json]] = WeakKeyDictionary()
        self._identity = ""
        self._judges: WeakKeyDictionary[Classifier, ModelJudge] = WeakKeyDictionary()
        self._world: tuple[Form, str, FillingWorld] | None = None  # The next certificate mostly has the same.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def save_certificate(self, obligations: Iterable[Any], path: str | PathLike[str], seconds: float) -> None:
        save(path, self.certificate(obligations, seconds))

    def certificate(self, obligations: Iterable[Any], seconds: float, beside: dict[str, bytes] | None = None) -> bytes:
        """Given `beside`, the model is not written out. Its file is put there, by its path from the certificate's."""
        with self.lock, _refusing("certificate", seconds):
            prover = Recorder(self.binding.reference.labels, Deadline.after(seconds_of(seconds)))
            claims = self._all_claims(obligations, prover)
            # Checking a long proof takes many times as long as finding it, so it has the checker's own time limit.
            checked_by = monotonic() + max(seconds_of(seconds), checker.SECONDS)
            start, form = self._text(claims, prover.deadline, checked_by), self._form(claims[0][0])
            limit_text(content := start + form.text + b"}\n")
        if beside is not None:
            beside[f"{checker.MODELS}/{form.digest}.json"] = form.text
            return start + f'"{form.digest}"}}\n'.encode("ascii")
        return content

    def save_smtlib(self, obligations: Iterable[Any], path: str | PathLike[str], seconds: float) -> None:
        from xlogic.proofs.smtlib import Exporter  # It loads the solvers' libraries.

        with self.lock, _refusing("formula", seconds):
            prover = Exporter(self.binding.reference.labels, Deadline.after(seconds_of(seconds)))
            self._all_claims(obligations, prover)
        save(path, prover.text([str(self.binding.stand_in)] if self.binding.stand_in else []).encode("ascii"))

    def _all_claims(self, obligations: Iterable[Any], prover: Prover) -> list[Claim]:
        return list(self._claims(obligations, prover)) or refuse("the verdict is undecided")

    def _claims(self, obligations: Iterable[Any], prover: Prover) -> Iterator[Claim]:
        admit = self._require_checkable if isinstance(prover, Recorder) else lambda model: None
        for obligation in obligations:
            match obligation:
                case Uncertifiable(reason):
                    refuse(reason)
                case IsMonotone(model):
                    admit(model)
                    yield monotone(obligation, prover)
                case ScoreWithin() | GapAtMost():
                    refuse("a certificate cannot state a bound on a score")
                case Agree():
                    refuse("a certificate cannot state a comparison of two models")
                case RulesHold(rules=()):
                    raise QueryError("there are no rules to certify")
                case RulesHold(_, rules):
                    yield from self._claims([rule.obligation for rule in rules], prover)
                case Supporting(inner):
                    yield from self._claims(inner, prover)
                case BoxImpliesClass(model):
                    admit(model)
                    yield forces(obligation, prover)
                case Independent(model):
                    admit(model)
                    yield ignores(obligation, prover)
                case _ if not isinstance(obligation, Replayed) and obligation.subject.records:
                    over_records = record_context_of(self.binding, obligation.subject)
                    admit(over_records.model)
                    yield (
                        over_records.model,
                        claim_about_records(obligation, replace(over_records, options=Options()), prover),
                    )
                case _ if not isinstance(obligation, Replayed):
                    context = self.binding.context_of(obligation.subject)
                    if (radius := obligation.subject.domain.radius) is not None:
                        context = within_radius(context, radius)
                    cache = self._cache if context.cache is self.binding.cache else context.cache
                    admit(context.model)
                    yield from claims_about_row(obligation, replace(context, options=Options(), cache=cache), prover)

    def _require_checkable(self, model: ModelOnDomain) -> None:
        if model not in self._domains:
            self._domains[model] = compact(domain := domain_of(model, self._form(model))), domain

    def _form(self, model: ModelOnDomain) -> Form:
        return form_of(model.coarse, model.layout, self.binding.reference.labels, self.binding.inputs)

    def _text(self, claims: list[Claim], found_by: Deadline, checked_by: float) -> bytes:
        """All up to the model. That is most of the file and the same in each, so its text is made only once."""
        for model, _ in claims:
            self._require_checkable(model)
        form, domains = self._form(claims[0][0]), dict(self._domains[model] for model, _ in claims)
        placed = [claim | {"domain": list(domains).index(self._domains[model][0])} for model, claim in claims]
        limit_claims(form.outline, list(domains.values()), placed)
        for place, domain in enumerate(domains):
            some = [claim for claim in placed if claim["domain"] == place]
            self._check(claims[0][0], domain, some, found_by, checked_by)
        limit_claims(form.outline, list(domains.values()), placed)  # Filling gaps has added steps.
        source = self.binding.source
        self._identity = self._identity or fingerprint(source)
        head = {
            "format": "xlogic certificate",
            "version": VERSION,
            "fingerprint": self._identity,
            "threshold": source.threshold,
            **({"bands": list(source.bands.as_dict().items())} if source.bands else {}),
            **({"surrogate": asdict(self.binding.stand_in)} if self.binding.stand_in else {}),
            "claims": placed,
        }
        return f'{compact(head)[:-1]},"domains":[{",".join(domains)}],"model":'.encode("ascii")

    def _check(
        self, model: ModelOnDomain, domain: str, claims: list[Json], found_by: Deadline, checked_by: float
    ) -> None:
        """Give the claims their examples, fill their proofs' gaps, and check them as `xlogic check --model` will."""
        form, source = self._form(model), self.binding.source
        if (judge := self._judges.get(model.coarse)) is None:
            (judge := ModelJudge(source.model)).declare(source, form.model)
            self._judges[model.coarse] = judge
        if self._world is None or self._world[0] is not form or self._world[1] != domain:
            world = FillingWorld(form.model, form.outline, json.loads(domain), checked_by)
            self._world = form, domain, world
        world = self._world[2]
        world.deadline, world.seconds = checked_by, found_by.remaining
        for claim in claims:
            claim |= checker.with_example(world, claim, judge)
            if claim.get("example", ()) is None:
                refuse("no row meets its conditions, so it would prove nothing")
        checker.check_claims(world, claims, judge)


@contextmanager
def _refusing(product: str, seconds: float) -> Iterator[None]:
    try:
        yield
    except (Refusal, checker.Unreadable) as reason:
        raise NotWritten(product, str(reason)) from None
    except checker.Invalid as reason:
        raise QueryError(f"no {product} was written: the checker would not accept it, because {reason}") from None
    except checker.OutOfTime:
        allowed = max(seconds, checker.SECONDS)
        raise QueryError(f"no {product} was written: it was not checked in {allowed:g} s; raise time_limit") from None
    except Unsettled:
        raise NotWritten(product, f"it was not ready in {seconds} s; raise time_limit") from None

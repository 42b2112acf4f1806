"""Writing a certificate, or the same claims as SMT-LIB."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cached_property
from os import PathLike
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from xlogic.binding.binding import Binding
from xlogic.binding.joining import Joint
from xlogic.binding.records import record_context_of
from xlogic.clock import Deadline, Unsettled, seconds_of
from xlogic.errors import QueryError
from xlogic.importers.source import Source
from xlogic.model.classifier import Classifier
from xlogic.model.paired import Paired
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.proofs import checker
from xlogic.proofs.bounds import gap, scores
from xlogic.proofs.checker import VERSION, Json, limit_claims, limit_text
from xlogic.proofs.claims import AboutRow, claims_about_row
from xlogic.proofs.comparisons import agree, differ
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
        self._judges: WeakKeyDictionary[Classifier, ModelJudge] = WeakKeyDictionary()
        self._world: tuple[Form, str, FillingWorld] | None = None  # The next certificate mostly has the same.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    @cached_property
    def _without_products(self) -> "Certifier":
        return Certifier(self.binding.without_products, self.lock)

    def save_certificate(self, obligations: Iterable[Any], path: str | PathLike[str], seconds: float) -> None:
        save(path, self.certificate(obligations, seconds))

    def certificate(self, obligations: Iterable[Any], seconds: float, beside: dict[str, bytes] | None = None) -> bytes:
        """Given `beside`, the model is not written out. Its file is put there, by its path from the certificate's."""
        obligations = list(obligations)
        joint = next((one.joint for one in obligations if isinstance(one, Agree)), None)
        if joint and not isinstance(self, JointCertifier):
            return JointCertifier(joint, self.lock).certificate(obligations, seconds, beside)
        if any(tie.test for tie in self.binding.ties) and all(map(_is_about_features, obligations)):
            began = monotonic()
            with suppress(QueryError):  # An answer that rests on a product is tried again with it.
                return self._without_products.certificate(obligations, seconds_of(seconds) / 2, beside)
            seconds = max(round(seconds_of(seconds) - (monotonic() - began), 1), 0.1)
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
                case ScoreWithin():
                    yield scores(obligation, self.binding.model, prover)
                case GapAtMost():
                    yield gap(obligation, self.binding.model, prover)
                case Agree():
                    yield agree(obligation, prover)
                case BoxImpliesClass(model) if isinstance(model.classifier, Paired):
                    yield differ(obligation, prover)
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
        head = {
            "format": "xlogic certificate",
            "version": VERSION,
            **self._models,
            **({"surrogate": asdict(self.binding.stand_in)} if self.binding.stand_in else {}),
            "claims": placed,
        }
        return f'{compact(head)[:-1]},"domains":[{",".join(domains)}],"model":'.encode("ascii")

    @cached_property
    def _models(self) -> Json:
        """What a certificate says of its model, beside the form."""
        return _identity(self.binding.source)

    def _new_judge(self, form: Form) -> ModelJudge:
        (judge := ModelJudge(self.binding.source.model)).declare(self.binding.source, form.model)
        return judge

    def _new_world(self, form: Form, domain: Json, deadline: float) -> FillingWorld:
        return FillingWorld(form.model, form.outline, domain, deadline)

    def _check(
        self, model: ModelOnDomain, domain: str, claims: list[Json], found_by: Deadline, checked_by: float
    ) -> None:
        """Give the claims their examples, fill their proofs' gaps, and check them as `xlogic check --model` will."""
        form = self._form(model)
        if (judge := self._judges.get(model.coarse)) is None:
            judge = self._judges[model.coarse] = self._new_judge(form)
        if self._world is None or self._world[0] is not form or self._world[1] != domain:
            self._world = form, domain, self._new_world(form, json.loads(domain), checked_by)
        world = self._world[2]
        world.deadline, world.seconds = checked_by, found_by.remaining
        for claim in claims:
            claim |= checker.with_example(world, claim, judge)
            if claim.get("example", ()) is None:
                refuse("no row meets its conditions, so it would prove nothing")
        checker.check_claims(world, claims, judge)


class JointCertifier(Certifier):
    """Proves obligations about two models. The certificate's own model is the first, over the features of both."""

    def __init__(self, joint: Joint, lock: Any) -> None:
        super().__init__(joint.parts[0], lock)
        self.joint = joint

    @cached_property
    def _forms(self) -> list[Form]:
        each = zip(self.joint.classifiers, self.joint.layouts, self.joint.parts, strict=True)
        return [form_of(classifier, layout, part.reference.labels, part.inputs) for classifier, layout, part in each]

    def _form(self, model: ModelOnDomain) -> Form:
        return self._forms[0]

    @cached_property
    def _models(self) -> Json:
        one, other = (_identity(part.source) for part in self.joint.parts)
        return one | {"other": other | {"model": self._forms[1].model}}

    def _new_judge(self, form: Form) -> ModelJudge:
        judge = ModelJudge(*(part.source.model for part in self.joint.parts))
        judge.of_model(self._models | {"model": form.model})
        return judge

    def _new_world(self, form: Form, domain: Json, deadline: float) -> FillingWorld:
        world = super()._new_world(form, domain, deadline)
        world.other = checker.beside(world, self._forms[1].model, domain, FillingWorld)
        return world


def _identity(source: Source) -> Json:
    bands = {"bands": list(source.bands.as_dict().items())} if source.bands else {}
    return {"fingerprint": fingerprint(source), "threshold": source.threshold, **bands}


def _is_about_features(obligation: Any) -> bool:
    """Whether it is about one row at a level of its features, and so is stated afresh in any domain."""
    return isinstance(obligation, AboutRow) and not obligation.subject.records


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

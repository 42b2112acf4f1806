"""Writing a certificate, or the same claims as SMT-LIB."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from xlogic.binding.binding import Binding
from xlogic.clock import Deadline, Unsettled, seconds_of
from xlogic.errors import QueryError, XlogicError
from xlogic.model.classifier import Classifier
from xlogic.model.scope import Scope
from xlogic.proofs import checker
from xlogic.proofs.checker import VERSION, Json, limit_claims, limit_text
from xlogic.proofs.claims import Claim, claims_of, forces, ignores
from xlogic.proofs.confirming import ModelJudge
from xlogic.proofs.form import Form, compact, domain_of, form_of
from xlogic.proofs.identity import fingerprint
from xlogic.proofs.prover import Prover, Recorder
from xlogic.proofs.refusal import NotWritten, Refusal, refuse
from xlogic.results.base import Result
from xlogic.results.grounds import Forces, Ignores, Uncertifiable


class Certifier:
    """Results keep one of these, so that they can be certified later."""

    def __init__(self, binding: Binding, lock: Any) -> None:
        self.binding, self.lock = binding, lock
        self._kept: dict[Any, Any] = {}  # Its own engines, since the Explainer's need not be the search.
        self._domains: WeakKeyDictionary[Scope, tuple[str, Json]] = WeakKeyDictionary()
        self._identity = ""
        self._judges: WeakKeyDictionary[Classifier, ModelJudge] = WeakKeyDictionary()
        self._world: tuple[Form, str, checker.World] | None = None  # The next certificate mostly has the same.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def __call__(self, grounds: Iterable[Any], path: str | PathLike[str], seconds: float) -> None:
        _write(path, self.certificate(grounds, seconds))

    def certificate(self, grounds: Iterable[Any], seconds: float) -> bytes:
        with self.lock, _refusing("certificate", seconds):
            prover = Recorder(self.binding.reference.labels, Deadline.after(seconds_of(seconds)))
            claims = self._all_claims(grounds, prover)
            # Checking a long proof takes many times as long as finding it, so it has the checker's own time limit.
            checked_by = monotonic() + max(seconds_of(seconds), checker.SECONDS)
            limit_text(content := self._text(claims, checked_by).encode("ascii"))
        return content

    def smtlib(self, grounds: Iterable[Any], path: str | PathLike[str], seconds: float) -> None:
        from xlogic.proofs.opinion import Exporter  # It loads the solvers' libraries.

        with self.lock, _refusing("formula", seconds):
            prover = Exporter(self.binding.reference.labels, Deadline.after(seconds_of(seconds)))
            self._all_claims(grounds, prover)
        _write(path, prover.text([str(self.binding.stand_in)] if self.binding.stand_in else []).encode("ascii"))

    def _all_claims(self, grounds: Iterable[Any], prover: Prover) -> list[Claim]:
        return list(self._claims(grounds, prover)) or refuse("the verdict is undecided")

    def _claims(self, grounds: Iterable[Any], prover: Prover) -> Iterator[Claim]:
        admit = self._require_checkable if isinstance(prover, Recorder) else lambda scope: None
        for ground in grounds:
            match ground:
                case Uncertifiable(reason):
                    refuse(reason)
                case Forces():
                    admit(ground.scope)
                    yield forces(ground, prover)
                case Ignores():
                    admit(ground.scope)
                    yield ignores(ground, prover)
                case _ if hasattr(ground, "grounds"):
                    yield from self._claims(ground.grounds, prover)
                case Result(subject=subject):
                    row = dict(zip(subject.layout.names, subject.row.raw, strict=True))
                    case = self.binding.case(row, subject.level, "search")
                    case = replace(case, kept=self._kept) if case.kept is self.binding.kept else case
                    admit(case.scope)
                    yield from self._claims(claims_of(ground, case, prover), prover)
                case _:
                    yield ground

    def _require_checkable(self, scope: Scope) -> None:
        if scope not in self._domains:
            self._domains[scope] = compact(domain := domain_of(scope, self._form(scope))), domain

    def _form(self, scope: Scope) -> Form:
        return form_of(scope.coarse, scope.layout, self.binding.reference.labels, self.binding.inputs)

    def _text(self, claims: list[Claim], deadline: float) -> str:
        """The model is most of the file and the same in each, so its text is made once and pasted in."""
        for scope, _ in claims:
            self._require_checkable(scope)
        form, domains = self._form(claims[0][0]), dict(self._domains[scope] for scope, _ in claims)
        placed = [claim | {"domain": list(domains).index(self._domains[scope][0])} for scope, claim in claims]
        limit_claims(form.outline, list(domains.values()), placed)
        for place, domain in enumerate(domains):
            self._check(claims[0][0], domain, [claim for claim in placed if claim["domain"] == place], deadline)
        source = self.binding.source
        self._identity = self._identity or fingerprint(source)
        head = {
            "format": "xlogic certificate",
            "version": VERSION,
            "fingerprint": self._identity,
            "threshold": source.threshold,
            **({"surrogate": asdict(self.binding.stand_in)} if self.binding.stand_in else {}),
            "claims": placed,
        }
        return f'{compact(head)[:-1]},"domains":[{",".join(domains)}],"model":{form.text}}}\n'

    def _check(self, scope: Scope, domain: str, claims: list[Json], deadline: float) -> None:
        """Give the claims their examples, and check them as `xlogic check --model` will."""
        form, source = self._form(scope), self.binding.source
        if (judge := self._judges.get(scope.coarse)) is None:
            (judge := ModelJudge(source.model)).declare(source, form.model)
            self._judges[scope.coarse] = judge
        if self._world is None or self._world[0] is not form or self._world[1] != domain:
            world = checker.World(form.model, form.outline, json.loads(domain), deadline)
            self._world = form, domain, world
        world = self._world[2]
        world.deadline = deadline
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


def _write(path: str | PathLike[str], content: bytes) -> None:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise XlogicError(f"cannot write {path}: {error.strerror}") from None

"""Writing a certificate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from xlogic.binding.binding import Binding
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import XlogicError
from xlogic.model.scope import Scope
from xlogic.proofs.checker import VERSION
from xlogic.proofs.claims import Claim, claims_of, forces, ignores
from xlogic.proofs.form import compact, domain_of, form_of
from xlogic.proofs.identity import fingerprint
from xlogic.proofs.refusal import refuse
from xlogic.results.base import Result
from xlogic.results.grounds import Forces, Ignores, Uncertifiable


class Certifier:
    """Results keep one of these, so that they can be certified later."""

    def __init__(self, binding: Binding, lock: Any) -> None:
        self.binding, self.lock = binding, lock
        self._kept: dict[Any, Any] = {}  # Its own engines, since the Explainer's need not be the search.
        self._domains: WeakKeyDictionary[Scope, str] = WeakKeyDictionary()
        self._identity = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def __call__(self, grounds: Iterable[Any], path: str | PathLike[str], seconds: float) -> None:
        with self.lock:
            try:
                claims = list(self._claims(grounds, Deadline.after(seconds)))
            except Unsettled:
                refuse(f"the proof was not recorded within {seconds} s; give certificate() a longer time_limit")
            if not claims:
                refuse("the verdict is undecided")
            text = self._text(claims)
        try:
            Path(path).write_text(text, encoding="ascii")
        except OSError as error:
            raise XlogicError(f"cannot write {path}: {error.strerror}") from None

    def _claims(self, grounds: Iterable[Any], deadline: Deadline) -> Iterator[Claim]:
        for ground in grounds:
            match ground:
                case Uncertifiable(reason):
                    refuse(reason)
                case Forces():
                    self._require_checkable(ground.scope)
                    yield forces(ground, deadline)
                case Ignores():
                    self._require_checkable(ground.scope)
                    yield ignores(ground, deadline)
                case _ if hasattr(ground, "grounds"):
                    yield from self._claims(ground.grounds, deadline)
                case Result(subject=subject):
                    row = dict(zip(subject.layout.names, subject.row.raw, strict=True))
                    case = self.binding.case(row, subject.level, "search")
                    case = replace(case, kept=self._kept) if case.kept is self.binding.kept else case
                    self._require_checkable(case.scope)
                    yield from self._claims(claims_of(ground, case, deadline), deadline)
                case _:
                    yield ground

    def _require_checkable(self, scope: Scope) -> None:
        if scope not in self._domains:
            self._domains[scope] = compact(domain_of(scope, self._form(scope)))

    def _form(self, scope: Scope) -> Any:
        return form_of(scope.coarse, scope.layout, self.binding.reference.labels, self.binding.inputs)

    def _text(self, claims: list[Claim]) -> str:
        """The model is most of the file and the same in each, so its text is made once and pasted in."""
        for scope, _ in claims:
            self._require_checkable(scope)
        domains = list(dict.fromkeys(self._domains[scope] for scope, _ in claims))
        source = self.binding.source
        self._identity = self._identity or fingerprint(source)
        head = {
            "format": "xlogic certificate",
            "version": VERSION,
            "fingerprint": self._identity,
            "threshold": source.threshold,
            "claims": [claim | {"domain": domains.index(self._domains[scope])} for scope, claim in claims],
        }
        return f'{compact(head)[:-1]},"domains":[{",".join(domains)}],"model":{self._form(claims[0][0]).text}}}\n'

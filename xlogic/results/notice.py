"""A letter about one decision."""

from collections.abc import Mapping
from dataclasses import field
from os import PathLike
from typing import Any

from xlogic.results.base import Result
from xlogic.results.counted import PrincipalReasons
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.obligations import Obligations, Supporting

Path = str | PathLike[str]


class Notice(Result):
    """A decision's principal reasons and advice, and a letter that gives them. `str` adds notes for the sender.

    It is `proved` if the reasons were counted in full, and each piece of advice is the cheapest that is left.

    Attributes:
        reasons: The `PrincipalReasons`.
        target: The class that the advice leads to.
        declined: Whether the row's class was named as declined. If not, the letter does not call it so.
        protected: The protected features among the reasons.
    """

    reasons: PrincipalReasons
    searches: tuple[Counterfactual, ...]  # The last has no row if there is no more advice, or none was found in time.
    target: Any
    declined: bool = field(kw_only=True)
    protected: tuple[str, ...] = field(kw_only=True)
    max_changes: int | None = field(kw_only=True)
    flags: frozenset[str] = field(kw_only=True)  # The features whose 0 and 1 mean no and yes.
    comparisons: Mapping[str, str] = field(kw_only=True)  # By number, such as "lower than for most".
    is_binary: bool = field(kw_only=True)
    is_withheld: bool = field(kw_only=True)  # Whether it has no advice because nobody said what is immutable.

    reported = ("declined", "target", "reasons", "advice", "protected", "review", "text")

    @property
    def advice(self) -> tuple[Counterfactual, ...]:
        """Counterfactuals, cheapest first, each of which gives the target class. There may be none."""
        found = (one for one in self.searches if one.point is not None and one.new_prediction == self.target)
        return tuple(one for one in found if not one.surrogate or one.surrogate.confirmed)

    @property
    def review(self) -> tuple[str, ...]:
        """Why a person should look at this letter before it is sent. Mostly there is no cause."""
        from xlogic.presentation.notices import review

        return review(self)

    @property
    def text(self) -> str:
        """The letter as plain text."""
        return self._filled("text")

    @property
    def html(self) -> str:
        """The letter as an HTML page."""
        return self._filled("html")

    def render(self, template: Path, fields: Mapping[str, Any] | None = None, reference: Any = None) -> str:
        """The letter from your own template.

        Args:
            template: The path of a Jinja template, whose name has `.txt` or `.html`.
            fields: Further values for it, such as a name and an address. A row of a DataFrame will do.
            reference: What the recipient should quote, such as the row's key.
        """
        return self._filled(None, template, fields, reference)

    def save(
        self, path: Path, template: Path | None = None, fields: Mapping[str, Any] | None = None, reference: Any = None
    ) -> None:
        """Write the letter to a `.txt` or `.html` file. `template`, `fields` and `reference` are as in `render`."""
        from xlogic.presentation.letters import form_of
        from xlogic.saving import save

        save(path, self._filled(form_of(path), template, fields, reference).encode(errors="backslashreplace"))

    @property
    def obligations(self) -> Obligations:
        searches = tuple(Supporting(one.obligations) for one in self.searches if one.point is not None or one.settled)
        return searches or self.reasons.obligations  # Only the advice is proved. The reasons are counted.

    def _filled(self, form: str | None, template: Path | None = None, *extras: Any) -> str:
        from xlogic.presentation.letters import Template
        from xlogic.presentation.notices import contents

        return Template(template, form).filled(contents(self), *extras)

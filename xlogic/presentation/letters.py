"""Letters from Jinja templates. A template runs in a sandbox, reads no file, and is given only text."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from xlogic.errors import QueryError
from xlogic.model.features import is_missing, plain
from xlogic.presentation.words import one_line
from xlogic.render.values import shown

FORMS = {".txt": "text", ".html": "html", ".htm": "html"}
SUFFIXES = {"text": ".txt", "html": ".html"}
JINJA_SUFFIXES = ".j2", ".jinja", ".jinja2"
BUILT_IN = Path(__file__).with_name("templates")
_CHANGE = {"name": "income", "label": "Income", "old": "1", "new": "2"}
_FACT = {"name": "income", "label": "Income", "value": "1", "comparison": "lower than for most"}
_SPECIMEN = {
    "topic": "Loan",
    "declined": True,
    "decision": "declined",
    "target": "approved",
    "reasons": [{"name": "income", "label": "Income", "sentence": "Low.", "protected": False, "facts": [_FACT]}] * 4,
    "advice": [{"changes": [_CHANGE], "derived": [_CHANGE]}] * 3,
    "advice_sought": True,
    "no_advice_exists": False,
    "max_changes": 3,
}


def form_of(path: str | PathLike[str]) -> str:
    """Whether a file is text or HTML. That decides what is escaped, so it is never guessed."""
    if (suffix := Path(path).suffix.lower()) not in FORMS:
        raise QueryError(f"cannot tell whether {path} is text or HTML; end its name with .txt or .html")
    return FORMS[suffix]


class Template:
    """A user's template or, without a path, the built-in one of a form. If both are given, they must agree."""

    def __init__(self, path: str | PathLike[str] | None, form: str | None = None) -> None:
        self.path = BUILT_IN / f"notice{SUFFIXES[form or 'text']}" if path is None else Path(path)
        self.form = form_of(self.path.with_suffix("") if self.path.suffix.lower() in JINJA_SUFFIXES else self.path)
        if form not in (None, self.form):
            raise QueryError(f"the template {path} makes {self.form}; write the letter to a {SUFFIXES[self.form]} file")
        try:
            self._compiled = _compiled(self.path.read_text(encoding="utf-8-sig"), self.form == "html")
        except OSError as error:
            raise QueryError(f"cannot read the template {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise QueryError(f"the template {path} is not UTF-8; save it as that") from None
        except jinja2.TemplateSyntaxError as error:
            raise QueryError(f"the template {path}, line {error.lineno}: {error.message}") from None

    def filled(self, contents: dict[str, Any], fields: Mapping[Any, Any] | None = None, reference: Any = None) -> str:
        texts = {str(name): _text(value) for name, value in ({} if fields is None else fields).items()}
        try:
            return self._compiled.render(contents, fields=texts, reference=_text(reference))
        except Exception as error:  # A template may divide by zero as well as name what is not there.
            raise QueryError(f"the template {self.path} failed: {error}") from None

    def try_out(self, fields: Iterable[Any]) -> None:
        """Fill in a made-up letter, so that a mistake shows before any row is solved."""
        self.filled(_SPECIMEN, dict.fromkeys(fields, "1"), "1")


def _text(value: Any) -> str:
    return "" if is_missing(value := plain(value)) else one_line(shown(value))


@lru_cache(maxsize=8)
def _compiled(source: str, is_html: bool) -> jinja2.Template:
    layout: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}
    sandbox = ImmutableSandboxedEnvironment(autoescape=is_html, undefined=jinja2.StrictUndefined, **layout)
    sandbox.loader = jinja2.DictLoader({})
    return sandbox.from_string(source)

"""Write docs/api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xlogic
from xlogic.effort import Statistics
from xlogic.render.diagram import Diagram
from xlogic.results.base import INTERNAL
from xlogic.results.surrogate_check import Alternative, Perturbation
from xlogic.results.verdicts import Tally

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

`python docs/make_api.py` writes this page from the docstrings. [Queries](queries.md) says what the answers mean, and
[Plugins](plugins.md) covers `xlogic.plugins`. A `path` is a string or a `pathlib.Path`. A heading that starts with
`xlogic.` names something that can be imported from there; the other classes are met only as bases and attributes."""
CONSTRUCTED = (xlogic.Explainer, xlogic.Surrogate)  # Users call these classes. xlogic makes the others.


def bases(cls: type) -> list[type]:
    """The ancestors whose members are public too."""
    public = ("xlogic.results", "xlogic.explainer", "xlogic.errors")
    return [base for base in cls.__mro__[1:] if base.__module__.startswith(public) and base.__name__ != "Frozen"]


def chapters() -> dict[str, list[Any]]:
    exported = [getattr(xlogic, name) for name in xlogic.__all__]
    errors = [one for one in exported if one.__module__ == "xlogic.errors"]
    results = [one for one in exported if one.__module__.startswith(("xlogic.results", "xlogic.rules"))]
    entries = [*CONSTRUCTED, *(one for one in exported if one not in (*errors, *results, *CONSTRUCTED))]
    results += [Alternative, Diagram, Perturbation, Statistics, Tally]
    shared = {base for one in results for base in bases(one)}
    by_name = {"Results": {*results} - shared, "What results share": shared}
    ordered = {title: sorted(some, key=lambda one: one.__name__) for title, some in by_name.items()}
    return {"Entry points": entries, **ordered, "Errors": errors}


def members(cls: type) -> dict[str, Any]:
    """The public methods and properties of a class itself, but for overrides that have nothing new to say."""
    own = {name: getattr(cls, name) for name in vars(cls) if name[0] != "_" and name not in INTERNAL}
    return {
        name: member
        for name, member in own.items()
        if inspect.isroutine(member) or isinstance(member, property)
        if member.__doc__ or not any(hasattr(base, name) for base in bases(cls))
    }


def parameters(function: Any) -> list[inspect.Parameter]:
    given = inspect.signature(function).parameters.values()
    return [one.replace(annotation=one.empty) for one in given if one.name != "self"]


def prose(documented: Any) -> str:
    """A docstring, with each section of `name: meaning` lines as a table."""

    def table(section: re.Match[str]) -> str:
        entries = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section[2], re.M)
        rows = (f"| `{name}` | {' '.join(meaning.split())} |" for name, meaning in entries)
        return "\n".join([f"| {section[1].replace('Args', 'Arguments')} | Meaning |", "|---|---|", *rows])

    text = inspect.cleandoc(documented.__doc__ or "")
    return re.sub(r"^((?:Args|Attributes).*):((?:\n    .*)+)", table, text, flags=re.M)


def call(name: str, function: Any) -> str:
    return f"`{name}{inspect.Signature(parameters(function))}`"


def section(documented: Any) -> Iterator[str]:
    name = documented.__name__
    yield f"### {'xlogic.' if name in xlogic.__all__ else ''}{name}"
    if documented in CONSTRUCTED or not inspect.isclass(documented):
        yield call(name, documented)
    yield prose(documented)
    if not inspect.isclass(documented):
        return
    if ancestors := [base.__name__ for base in bases(documented)]:
        links = (f"[{one}](#{'xlogic' if one in xlogic.__all__ else ''}{one.lower()})" for one in ancestors)
        yield f"It also has all that {', '.join(links)} {'has' if len(ancestors) == 1 else 'have'}."
    own = members(documented)
    if properties := [f"| `{key}` | {prose(one)} |" for key, one in own.items() if isinstance(one, property)]:
        yield "\n".join(["| Properties | Meaning |", "|---|---|", *properties])
    for key, method in own.items():
        if not isinstance(method, property):
            returned = inspect.signature(method).return_annotation
            is_ours = getattr(returned, "__module__", "").startswith("xlogic")
            gives = f" returns `{returned.__name__}`" if is_ours else ""
            yield from (f"#### {name}.{key}", call(key, method) + gives, prose(method))


def page() -> str:
    parts = [INTRODUCTION]
    for title, some in chapters().items():
        parts += [f"## {title}", *(part for one in some for part in section(one))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

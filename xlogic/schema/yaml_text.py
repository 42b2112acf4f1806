"""YAML without its traps: `No`, `007` and `1:1` stay text, and duplicates and alias bombs are refused."""

import re
from contextlib import suppress
from typing import Any

import yaml

from xlogic.errors import SchemaError
from xlogic.schema.origin import Origin, Place

MAX_VALUES, MAX_CHARACTERS = 200_000, 5_000_000  # Counted with aliases expanded.
MAX_NESTING = 40

_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """A safe loader that takes unquoted text for another type only as `_PLAIN_SCALARS` says."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


class _Dumper(yaml.SafeDumper):
    """Quotes whatever either YAML 1.1 or the loader above would not read as text."""


for _tag, _pattern in _PLAIN_SCALARS.items():
    for _dialect in _Loader, _Dumper:
        _dialect.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"({_pattern})\Z"), None)


def _text(loader: _Loader, node: yaml.ScalarNode) -> str:
    """JSON escapes a character beyond U+FFFF as two halves, which PyYAML leaves apart."""
    return loader.construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")


_Loader.add_constructor("tag:yaml.org,2002:str", _text)


def read_json(text: str, file: str) -> tuple[Any, Origin]:
    return read(text.expandtabs(), file)  # JSON is valid YAML, except that it may be indented with tabs.


def read(text: str, file: str) -> tuple[Any, Origin]:
    origin = Origin(file)
    _require_within_limits(text, origin)
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None, origin
        _record_lines(root, origin)
        return loader.construct_document(root), origin
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = 'indent with spaces, and quote a value that starts with ` or " or holds a colon'
        raise SchemaError(f"{file}, line {line}: not valid YAML: {error.problem}; {advice}") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:  # A bad !!tag raises these.
        raise SchemaError(f"{file}: not valid YAML: {error}") from None
    except RecursionError:
        raise origin.error((), f"nested more than {MAX_NESTING} deep") from None


def write(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)


def _require_within_limits(text: str, origin: Origin) -> None:
    """A quick pass with the C parser, which builds nothing. Wrong syntax is left to the loader, which explains it."""
    _require_small(origin, 0, 0, len(text))
    values = characters = 0
    sizes: dict[str, tuple[int, int]] = {}  # The size of the value that each anchor names.
    opened: list[tuple[str, int, int]] = []
    with suppress(yaml.YAMLError):
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.AliasEvent):
                more = sizes.get(event.anchor or "", (0, 0))
                values, characters = values + more[0], characters + more[1]
            elif isinstance(event, yaml.NodeEvent):
                opened.append((event.anchor or "", values, characters))
                values, characters = values + 1, characters + len(getattr(event, "value", ""))
            if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
                anchor, *before = opened.pop()
                sizes[anchor] = values - before[0], characters - before[1]
            _require_small(origin, values, len(opened) - 1, characters)


def _require_small(origin: Origin, values: int, depth: int, characters: int = 0) -> None:
    if values > MAX_VALUES or characters > MAX_CHARACTERS:
        limits = f"{MAX_VALUES:,} values and {MAX_CHARACTERS:,} characters"
        raise origin.error((), f"too large, with any aliases expanded; the limit is {limits}")
    if depth > MAX_NESTING:
        raise origin.error((), f"nested more than {MAX_NESTING} deep")


def _record_lines(root: yaml.Node, origin: Origin) -> None:
    pending: list[tuple[Place, yaml.Node]] = [((), root)]
    for place, node in pending:
        _require_small(origin, len(pending), len(place))  # An alias can add depth, or form a cycle.
        if isinstance(node, yaml.SequenceNode):
            for position, item in enumerate(node.value):
                origin.lines[*place, position] = item.start_mark.line + 1
                pending.append(((*place, position), item))
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise origin.error(place, "a key must be a plain name")
                inner = (*place, key.value)
                first, origin.lines[inner] = origin.lines.get(inner), key.start_mark.line + 1
                if first:
                    raise origin.error(inner, f"{key.value!r} is already on line {first}; merge the two")
                pending.append((inner, value))

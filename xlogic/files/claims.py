"""Read a file of claims: a table with a claim to a row, a YAML or JSON list, or a DMN table. Nothing in it is run."""

import json
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from xlogic.errors import ModelError, QueryError, XlogicError, suggestion
from xlogic.files.content import parsing, reading
from xlogic.files.decisions import located, read_dmn
from xlogic.files.models import load_model
from xlogic.files.numerals import readings
from xlogic.files.tables import Expected, read_table
from xlogic.model.features import is_missing
from xlogic.schema import yaml_text
from xlogic.spelling import Spellings


class Kind(NamedTuple):
    """A kind of claim: the method of Explainer that judges it, its fields, and the arguments that it implies."""

    method: str
    needs: tuple[str, ...]
    allows: tuple[str, ...] = ()
    implies: Mapping[str, Any] = {}


_RECOURSE = ("class", "cost", "immutable", "allow_protected", "level")
KINDS = {
    "sufficient": Kind("verify", ("row", "features"), ("level",)),
    "minimal": Kind("verify", ("row", "features"), ("level",), {"minimal": True}),
    "counterfactual": Kind("verify_counterfactual", ("row", "changes"), _RECOURSE),
    "nearest": Kind("verify_counterfactual", ("row", "changes"), (*_RECOURSE, "tolerance"), {"nearest": True}),
    "irrelevant": Kind("verify_irrelevant", ("row", "feature"), ("level",)),
    "responsibility": Kind("verify_responsibility", ("row", "feature", "score"), ("kind", "tolerance", "level")),
    "fair decision": Kind("decision_fairness", ("row",), ("protected", "level")),
    "rule": Kind("verify_rule", ("rule", "class"), ("level",)),
    "fair": Kind("fairness", (), ("protected", "where", "level")),
    "same": Kind("compare", ("other",), ("where", "threshold", "classes", "level")),
    "same but for ties": Kind("compare", ("other",), ("where", "threshold", "classes", "level"), {"ignore_ties": True}),
    "score": Kind("verify_score", (), ("at_least", "at_most", "class", "where")),
    "sensitivity": Kind("verify_sensitivity", ("features", "at_most"), ("class", "where", "level")),
    "impact ratio": Kind("group_fairness", ("min_ratio",), ("protected", "class", "where", "level")),
    "error gap": Kind("group_fairness", ("labels", "max_gap"), ("protected", "class", "where", "level")),
    "no proxy": Kind("proxies", ("max_auc",), ("protected", "level")),
    "monotone": Kind("monotonicity", ("feature",), ("direction", "class", "where")),
}
_REMARKS = re.compile(r"unnamed|note|comment|remark|description|author|source|date", re.I)
_ARGUMENTS = {"class": "target", "changes": "proposed"}  # Where the method's name for a field differs.


class Claim(NamedTuple):
    """One claim of a file, as a call of an Explainer's method on some rows."""

    name: str  # Its `id`, or its number from 1.
    method: str
    rows: tuple[str, ...]  # Empty if it is about the whole model.
    arguments: dict[str, Any]


class ModelFile:
    """The model that a claim compares with. Nothing that a claims file names is run, so it cannot be a pickle."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def model(self) -> Any:
        try:
            return load_model(self.path)
        except ModelError as error:
            advice = " A claim never loads a pickle, even if it is trusted." * ("pickle" in str(error))
            raise ModelError(f"{error}.{advice}".rstrip(".")) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelFile, (self.path,)

    def to_dict(self) -> dict[str, str]:
        """A digest of its content, so that an audit which is resumed after the model has changed knows that."""
        file = located(self.path)[0]
        files = sorted(one for one in file.rglob("*") if one.is_file()) if file.is_dir() else [file]
        return {"name": self.path.name, "sha256": sha256(b"".join(one.read_bytes() for one in files)).hexdigest()}


def read_claims(path: str | PathLike[str]) -> list[Claim]:
    path = Path(path)
    if located(path)[0].suffix.lower() in (".dmn", ".xml"):
        if not (rules := read_dmn(path).claims):
            raise QueryError(f"{path}: every result of the table is null, so it claims nothing")
        return [Claim(rule.name, "verify_rule", (), {"rule": rule}) for rule in rules]
    records = _document(path) if path.suffix.lower() in (".json", ".yaml", ".yml") else _table(path)
    claims = []
    for number, record in enumerate(records, start=1):
        try:
            claims.append(_claim(record, number, path.parent))
        except XlogicError as error:
            raise QueryError(f"{path}, claim {number}: {error}") from None
    return claims


def _document(path: Path) -> list[Any]:
    with reading(path, QueryError) as content:
        with parsing("UTF-8 text"):
            text = content.decode("utf-8-sig")
        document, _ = (yaml_text.read_json if path.suffix.lower() == ".json" else yaml_text.read)(text, "its text")
        records = document.get("claims", [document]) if isinstance(document, dict) else document
        if not isinstance(records, list) or not records:
            raise QueryError("it must hold a list of claims")
        return records


def _table(path: Path) -> list[Any]:
    table = read_table(path, [Expected(name, "category", required=False) for name in _FIELDS])
    # Any other column stays, to be refused: it may be a part of the claims, as a `target` would.
    others = [name for name in table if _REMARKS.match(name)]
    records = table.drop(columns=others).to_dict("records")
    return [{name: cell for name, cell in one.items() if not is_missing(cell) and cell != ""} for one in records]


def _claim(record: Any, number: int, folder: Path) -> Claim:
    if not isinstance(record, dict):
        raise QueryError(f"it is {record!r}, not a set of fields such as {{row: 0, features: [tenure]}}")
    for field in record.keys() - _FIELDS.keys():
        raise QueryError(f"there is no field {field!r}; {suggestion(field, _FIELDS)}")
    fields = {field: _FIELDS[field](value, field) for field, value in record.items() if value is not None}
    name, stated, _ = fields.pop("id", str(number)), fields.pop("claim", "sufficient"), fields.pop("note", None)
    if not (matches := Spellings(KINDS).find(stated)):
        raise QueryError(f"there is no claim {stated!r}; {suggestion(stated, KINDS)}")
    stated, kind = list(KINDS.items())[matches[0]]
    for field in sorted(set(kind.needs) - fields.keys()):
        raise QueryError(f"the claim {stated!r} needs the field {field!r}")
    for field in sorted(fields.keys() - {*kind.needs, *kind.allows}):
        raise QueryError(f"the claim {stated!r} takes no {field!r}, only {', '.join((*kind.needs, *kind.allows))}")
    if (rows := tuple(fields.pop("row", ()))) == () and "row" in kind.needs:
        raise QueryError("it names no row")
    if "other" in fields:
        fields["other"] = ModelFile(folder / fields["other"])
    arguments = {_ARGUMENTS.get(field, field): value for field, value in fields.items()}
    return Claim(name, kind.method, rows, arguments | dict(kind.implies))


def _scalar(value: Any, field: str) -> Any:
    if not isinstance(value, str | int | float):
        raise QueryError(f"{field!r} is {value!r}; give one value")
    return value


def _text(value: Any, field: str) -> str:
    return str(_scalar(value, field))


def _unpacked(value: Any, field: str) -> Any:
    """A cell may hold JSON, for names and values that hold a separator."""
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        raise QueryError(f"{field!r} starts like JSON but is not; put double quotes round each name") from None


def _names(value: Any, field: str) -> list[str]:
    if isinstance(value := _unpacked(value, field), list):
        return [_text(item, field) for item in value]
    return [name.strip() for name in re.split(r"[;,|\n]", _text(value, field)) if name.strip()]


def _rows(value: Any, field: str) -> list[str]:
    if isinstance(value, str) and re.fullmatch(r"\d+,\d{3}", value):
        raise QueryError(f"the row {value!r} could be one row or two; remove the comma, or use a semicolon")
    return _names(value, field)


def _changes(value: Any, field: str) -> dict[str, Any]:
    if isinstance(value := _unpacked(value, field), dict):
        return {str(name): None if new is None else _scalar(new, str(name)) for name, new in value.items()}
    pairs = [part.partition("=") for part in re.split(r"[;|\n]", _text(value, field)) if part.strip()]
    changes = {name.strip(): new.strip() for name, _, new in pairs if new.strip() and "=" not in new}
    if len(changes) != len(pairs):
        raise QueryError(f"{field!r} is {value!r}; write each feature once, as in tenure=12; Contract=Two year")
    return changes


def _number(value: Any, field: str) -> float:
    text = _text(value, field).strip()
    if re.fullmatch(r"\d{1,9}/[1-9]\d{0,8}", text):
        return float(Fraction(text))
    numbers = {number for number in readings(text) if abs(number) < 1000}  # So 1.000 is one.
    if len(numbers) != 1:
        raise QueryError(f"{field!r} is {value!r}; write a small number, such as 0.5 or 1/3")
    return float(numbers.pop())


def _share(value: Any, field: str) -> float:
    """It may be written as a percentage."""
    text = _text(value, field).strip()
    return _number(text.removesuffix("%"), field) / (100 if text.endswith("%") else 1)


def _amount(value: Any, field: str) -> float:
    """A score may be of any size, so its separators must leave no doubt. A share may be written as a percentage."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    text = _text(value, field).strip()
    if len(numbers := set(readings(text.removesuffix("%").strip()))) != 1:
        raise QueryError(f"{field!r} is {value!r}; write one plain number, such as 0.4, 3% or 1250")
    return float(numbers.pop() / (100 if text.endswith("%") else 1))


_FIELDS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(("claim", "id", "note", "feature", "rule", "where", "kind", "cost", "direction", "level"), _text),
    **dict.fromkeys(("features", "protected", "immutable", "allow_protected"), _names),
    **dict.fromkeys(("score", "tolerance"), _number),
    **dict.fromkeys(("min_ratio", "max_gap", "max_auc"), _share),
    **dict.fromkeys(("at_least", "at_most", "threshold"), _amount),
    "labels": _text,
    "other": _text,
    "classes": _changes,
    "row": _rows,
    "class": _scalar,
    "changes": _changes,
}

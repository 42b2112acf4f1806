"""Which attribute each column holds. A closer match wins; a tie is an error."""

from collections.abc import Collection, Sequence
from itertools import product

from xlogic.errors import suggestion
from xlogic.schema.eer import EER, Attribute
from xlogic.spelling import Form, Spellings, unjoined


def match_columns(schema: EER, columns: Sequence[str], related: Collection[str] = ()) -> dict[str, Attribute]:
    """The attribute of each column that has one. The dummy columns of an attribute share it.

    A row has many records of the `related` entities, so a loan's `amount` is not taken for that of a payment.
    """
    matched = _match_dummies(schema, columns)
    simple = [attribute for attribute in schema.attributes if not attribute.parts]
    forms: tuple[Form, Form] = str, unjoined
    for of_records, form, is_stated in product((False, True), forms, (True, False)):
        taken, left = set(matched.values()), [column for column in columns if column not in matched]
        candidates = [a for a in simple if (a.owner in related, bool(a.column)) == (of_records, is_stated)]
        matched |= _match(schema, left, [attribute for attribute in candidates if attribute not in taken], form)
    return matched


def column_of(schema: EER, attribute: Attribute, columns: list[str]) -> str | None:
    """The column that holds one attribute, if there is one."""
    matches = (_match(schema, columns, [attribute], form) for form in (str, unjoined))
    return next((column for matched in matches for column in matched), None)


def _match(schema: EER, columns: list[str], attributes: list[Attribute], form: Form) -> dict[str, Attribute]:
    named = [(name, a) for a in attributes for name in ([a.column] if a.column else [a.name, a.qualified])]
    spellings = Spellings((name for name, _ in named), [form])
    column_of: dict[Attribute, str] = {}
    for column in columns:
        for attribute in (found := list(dict.fromkeys(named[k][1] for k in spellings.find(column)))):
            if len(found) > 1:
                choices = " or ".join(repr(rival.qualified) for rival in found)
                message = f"the column {column!r} is ambiguous: it could be {choices}"
                raise schema.origin.error(attribute.place, f"{message}; say `column:` on exactly one")
            if column_of.setdefault(attribute, column) != column:
                message = f"{attribute.name!r} is ambiguous: it could be {column_of[attribute]!r} or {column!r}"
                raise schema.origin.error(attribute.place, f"{message}; say which with `column:`")
    return {column: attribute for attribute, column in column_of.items()}


def _match_dummies(schema: EER, columns: Sequence[str]) -> dict[str, Attribute]:
    matched: dict[str, Attribute] = {}
    for attribute in schema.attributes:
        dummies = [column for column in (attribute.dummies or {}).values() if column]
        if not set(dummies).intersection(columns):
            continue
        place = (*attribute.place, "dummies")
        for column in dummies:
            if column not in columns:
                advice = f"a level that drop_first dropped has no column; {suggestion(column, columns)}"
                raise schema.origin.error(place, f"the model has no column {column!r} ({advice})")
            if matched.setdefault(column, attribute) != attribute:
                raise schema.origin.error(place, f"{column!r} is also a dummy of {matched[column].name!r}")
    return matched

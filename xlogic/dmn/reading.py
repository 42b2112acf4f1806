"""One decision table out of a DMN file."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from xml.etree.ElementTree import Element

from xlogic.dmn.feel import ANY_NUMBER_OR_NULL, ANYTHING, NOT_NULL, Test, parse_literals, parse_test, unescaped
from xlogic.dmn.gate import Gate, Sheet, read_gate
from xlogic.dmn.table import DecisionTable, Input, Line, tests_in
from xlogic.dmn.types import Types
from xlogic.dmn.writing import OWN
from xlogic.errors import ModelError, suggestion
from xlogic.markup import parse_xml

MOST_BYTES, MOST_RULES, MOST_INPUTS, MOST_VALUES = 50_000_000, 5_000, 1_000, 10_000
SINGLE_HIT = ("UNIQUE", "ANY", "FIRST", "PRIORITY")
TYPES = {"string": "string", "boolean": "boolean"} | dict.fromkeys(("number", "integer", "long", "double"), "number")
ENCAPSULATED_TABLE = "{*}encapsulatedLogic/{*}decisionTable"

Parsed = TypeVar("Parsed")


def read_table(content: bytes, name: str | None = None) -> DecisionTable:
    """`name` is a decision's, or `decision.output` for one of several outputs."""
    file = File(content)
    decision, only = file.choice(name)
    table = file.tables[decision]
    if (policy := table.get("hitPolicy", "UNIQUE")) not in SINGLE_HIT:
        raise ModelError(
            f"the hit policy {' '.join([policy, table.get('aggregation', '')]).strip()} of {decision!r} does not pick "
            f"one rule's result; xlogic reads {', '.join(SINGLE_HIT)}"
        )
    sheet, clauses = file.sheet(table), table.findall("{*}output")

    def result(outputs: Sequence[Any]) -> Any:
        if only is not None or len(outputs) == 1 or all(value is None for value in outputs):
            return outputs[only or 0]
        return ", ".join(f"{clause.get('name')}={value}" for clause, value in zip(clauses, outputs, strict=True))

    gate = file.gate(sheet) if None in sheet.names else Gate()
    lines = [
        Line(number, tuple(pair for pair in sheet.named(tests) if pair not in gate.allowed), outputs, result(outputs))
        for number, (tests, outputs) in enumerate(zip(sheet.tests, sheet.outputs, strict=True), start=1)
    ]
    priority = _priority(file.output_values(decision), lines, policy)
    default = [_parsed(_literal, clause.find("{*}defaultOutputEntry"), "the default output") for clause in clauses]
    inputs = _inputs(sheet, gate, lines)
    return DecisionTable(decision, policy, inputs, tuple(sorted(lines, key=priority)), result(default), gate.vetoes)


class File:
    """A parsed DMN file: its decision tables by name, and the declarations that they refer to."""

    def __init__(self, content: bytes) -> None:
        if len(content) > MOST_BYTES:
            raise ModelError(f"it holds {len(content):,} bytes, and the limit for DMN is {MOST_BYTES:,}")
        self.root = root = parse_xml(content)
        if not re.fullmatch(r"\{https?://www\.omg\.org/spec/DMN/.*\}definitions", root.tag):
            raise ModelError(f"this XML is not DMN: its root is {root.tag[:100]}")
        self.decisions = [*root.findall("{*}decision"), *root.findall("{*}businessKnowledgeModel")]
        self.tables: dict[str, Element] = {}
        for decision in self.decisions:
            for table in decision.findall("{*}decisionTable") + decision.findall(ENCAPSULATED_TABLE):
                if self.tables.setdefault(_name(decision), table) is not table:
                    raise ModelError(f"two decision tables are named {_name(decision)!r}; rename one")
        self.declared = {node.get("name") for node in root.findall("{*}*")}
        self.types = Types(root)
        variables = [*root.findall("{*}decision/{*}variable"), *root.findall("{*}inputData/{*}variable")]
        self.variables = {one.get("name"): one.get("typeRef", "") for one in variables}
        self.columns = {  # In xlogic's own files, the column that each name stands for.
            one.get(f"{{{OWN}}}name"): unescaped(one.get(f"{{{OWN}}}column", ""))
            for one in root.iterfind(f".//{{*}}input[@{{{OWN}}}name]")
        }
        self.gates = {_name(one) for one in self.decisions if one.get(f"{{{OWN}}}role") == "domain"} & set(self.tables)

    def choice(self, name: str | None) -> tuple[str, int | None]:
        """The decision, and perhaps which of its outputs. By default, the table that no decision needs."""
        if not self.tables:
            raise ModelError("it has no decision table; literal expressions, contexts and invocations are not read")
        if name is None:
            name = self._top()
        choices = {
            f"{decision}.{clause.get('name')}": (decision, place)
            for decision, table in self.tables.items()
            for place, clause in enumerate(table.findall("{*}output"))
            if clause.get("name")
        } | {decision: (decision, None) for decision in self.tables}
        if name not in choices:
            raise ModelError(f"it has no decision table {name!r}; {suggestion(name, choices)}")
        return choices[name]

    def _top(self) -> str:
        """The one table that no other decision needs, since such a decision could change its inputs or its result.

        In xlogic's own files, the decisions that are not tables only compare results, so they do not count.
        """
        users = [one for one in self.decisions if _name(one) in self.tables or not self.gates]
        needed = {link.get("href", "").rpartition("#")[2] for one in users for link in one.findall("*/*[@href]")}
        tops = [_name(one) for one in self.decisions if _name(one) in self.tables and one.get("id") not in needed]
        if len(tops) != 1:
            found = "it has several decision tables" if tops else "its final decision is not a table"
            raise ModelError(f"{found}; name the table to read, as FILE#NAME: {suggestion('', self.tables)}")
        return tops[0]

    def sheet(self, table: Element, is_gate: bool = False) -> Sheet:
        clauses, rules, width = table.findall("{*}input"), table.findall("{*}rule"), len(table.findall("{*}output"))
        for count, most, what in (len(clauses), MOST_INPUTS, "inputs"), (len(rules), MOST_RULES, "rules"):
            if not 0 < count <= most:
                raise ModelError(f"the table has {count:,} {what}; it must have from 1 to {most:,}")
        if not width:
            raise ModelError("the table has no output")
        _require_feel(self.root)
        paths = [_parsed(str.strip, one.find("{*}inputExpression"), "an input").replace("`", "") for one in clauses]
        names = list(map(self.columns.get, paths)) if is_gate else self._names(paths)
        # The table of a business knowledge model reads that model's parameters, which hide the file's variables.
        holders = (one for one in self.root.iterfind("*/{*}encapsulatedLogic") if table in one)
        parameters = (one for logic in holders for one in logic.findall("{*}formalParameter"))
        own = {one.get("name"): one.get("typeRef", "") for one in parameters}
        types, allowed = map(list, zip(*map(partial(self._typed, self.variables | own), clauses, paths), strict=True))
        # Behind xlogic's domain check, `-` meets a null only in columns whose input values include it.
        dashes = [ANYTHING if is_gate or None in names else _dash(clause) for clause in clauses]
        parsers = [partial(parse_test, dash=dash) for dash in dashes]
        tests, outputs = [], []
        for number, rule in enumerate(rules, start=1):
            entries, results = rule.findall("{*}inputEntry"), rule.findall("{*}outputEntry")
            if (len(entries), len(results)) != (len(clauses), width):
                raise ModelError(f"rule {number} does not have one entry for each input and output of the table")
            cells = zip(parsers, entries, names, strict=True)
            tests.append([_parsed(parse, entry, f"rule {number}, input {name!r}") for parse, entry, name in cells])
            outputs.append(tuple(_parsed(_literal, entry, f"the output of rule {number}") for entry in results))
        return Sheet(paths, names, types, allowed, tests, outputs)

    def _names(self, paths: list[str]) -> list[str | None]:
        """A path such as Applicant.Age is known by its last part, unless another input shares that."""
        uses, names = Counter(path.rpartition(".")[2] for path in set(paths)), list[str | None]()
        for path in paths:
            if path in self.columns or path in self.gates:
                names.append(self.columns.get(path))
            elif path in self.declared or re.fullmatch(r"[^\W\d][\w '’]*(\.[^\W\d][\w '’]*)*", path):  # noqa: RUF001
                names.append(last if uses[last := path.rpartition(".")[2]] == 1 and path not in self.declared else path)
            else:
                raise ModelError(
                    f"the input expression {path[:80]!r} is not a plain name; compute it as a column of the data"
                )
        return names

    def _typed(self, variables: dict[str | None, str], clause: Element, path: str) -> tuple[str, list[Test]]:
        """An input's type, and all the constraints on it: its own input values and those that its types have."""
        own = "".join(one.get("typeRef", "") for one in clause.findall("{*}inputExpression"))
        first, *parts = [path] if path in variables else path.split(".")
        stated, inherited = self.types.named(own), self.types.named(variables.get(first, ""))
        for part in parts:
            if inherited.constraints:
                raise ModelError(f"the type of {first!r} has a constraint on the whole structure; put it on the parts")
            inherited = self.types.part(inherited, part)
        kind = stated.base if stated.base not in ("", "Any") else inherited.base
        is_list = stated.is_collection or inherited.is_collection
        if is_list or re.search("date|time|duration", kind, re.I):
            raise ModelError(
                f"an input is of the type {'list of ' * is_list}{kind}; xlogic reads numbers, text and booleans"
            )
        where = f"the allowed values of {path[:80]!r}"
        tests = [_parsed(parse_test, clause.find("{*}inputValues"), where)]
        # In FEEL, null is a value of every type, however the type is constrained.
        typed = stated.constraints + inherited.constraints
        tests += [replace(_parsed(parse_test, one, where), null=True) for one in typed]
        telling = [one for one in dict.fromkeys(tests) if one not in (ANYTHING, ANY_NUMBER_OR_NULL)]
        return TYPES.get(kind, "Any"), telling

    def output_values(self, decision: str) -> list[Element | None]:
        """For each output, the element that lists its values: its own, or else the nearest that its type has."""
        table = self.tables[decision]
        whole = self.types.named(table.get("typeRef") or self.variables.get(decision, ""))
        clauses = table.findall("{*}output")
        found: list[Element | None] = []
        for clause in clauses:
            inherited = whole if len(clauses) == 1 else self.types.part(whole, clause.get("name", ""))
            typed = self.types.named(clause.get("typeRef", "")).constraints + inherited.constraints
            found.append(next(iter(clause.findall("{*}outputValues") + typed), None))
        return found

    def gate(self, sheet: Sheet) -> Gate:
        table = self.tables[name := min(self.gates)]
        asked = {(sheet.paths[k], row[k]) for row in sheet.tests for k, one in enumerate(sheet.names) if one is None}
        try:
            if asked != {(name, Test((True,)))} or table.get("hitPolicy") != "FIRST":
                raise ModelError("its hit policy must be FIRST, and every rule must need it to be true")
            return read_gate(self.sheet(table, is_gate=True))
        except ModelError as error:
            remedy = "remove its column, or write the file again"
            raise ModelError(f"the check {name} is not as xlogic wrote it ({error}); {remedy}") from None


def _name(decision: Element) -> str:
    return decision.get("name") or decision.get("id", "")


def _dash(clause: Element) -> Test:
    """What `-` means (DMN 10.3.2.10): any of the input's values if it lists them, and otherwise anything but null."""
    return ANYTHING if clause.findtext("{*}inputValues/{*}text", "").strip() else NOT_NULL


def _require_feel(element: Element) -> None:
    if "feel" not in (language := element.get("expressionLanguage", "feel")).lower():
        raise ModelError(f"its expression language is {language[:80]}, not FEEL")


def _parsed(parse: Callable[[str], Parsed], element: Element | None, where: str) -> Parsed:
    try:
        if element is not None:
            _require_feel(element)
        return parse("" if element is None else element.findtext("{*}text", ""))
    except ModelError as error:
        raise ModelError(f"{where}: {error}") from None


def _literal(text: str) -> Any:
    if len(values := parse_literals(text)) > 1:
        raise ModelError(f"{text[:80]!r} is a list; give one value")
    return values[0] if values else None


def _priority(listings: list[Element | None], lines: list[Line], policy: str) -> Callable[[Line], list[int]]:
    """Under PRIORITY, a line's rank by each output that lists its values."""
    orders = {}
    for place, listing in enumerate(listings) if policy == "PRIORITY" else ():
        if values := _parsed(parse_literals, listing, "the output values"):
            orders[place] = {value: rank for rank, value in enumerate(dict.fromkeys(values))}
            for line in (line for line in lines if line.outputs[place] not in orders[place]):
                raise ModelError(f"rule {line.number} gives {line.outputs[place]!r}, which the output values omit")
    if policy == "PRIORITY" and not orders:
        raise ModelError("the hit policy PRIORITY needs the output values to be listed, in order")
    return lambda line: [order[line.outputs[place]] for place, order in orders.items()]


def _inputs(sheet: Sheet, gate: Gate, lines: list[Line]) -> tuple[Input, ...]:
    """The table's inputs. One that declares no type takes the type of the values that it is tested against."""
    declared, allowed = dict(gate.types + sheet.declared), sheet.constraints + gate.allowed
    values: dict[str, set[tuple[str, Any]]] = {name: set() for name in declared}
    for name, test in {*allowed, *tests_in(gate.vetoes, lines)}:
        values[name] |= {("range", bound) for span in test.ranges for bound in span}
        values[name] |= {({bool: "boolean", str: "string"}.get(type(one), "number"), one) for one in test.values}
    inputs = []
    for name, kind in declared.items():
        if len(values[name]) > MOST_VALUES:
            raise ModelError(f"{name!r} is tested against {len(values[name]):,} values; the limit is {MOST_VALUES:,}")
        found = {one for one, _ in values[name]}
        kinds = {one.replace("range", "number") for one in found} | {kind} - {"Any"}
        if len(kinds) > 1 and (kind != "Any" or "range" in found):
            raise ModelError(f"the input {name!r} is taken for a {' and for a '.join(sorted(kinds))}; keep to one type")
        own = tuple(test for one, test in allowed if one == name)
        inputs.append(Input(name, kinds.pop() if len(kinds) == 1 else "Any", own, name in gate.wholes))
    if not inputs:
        raise ModelError("the table reads no column")
    return tuple(inputs)

"""Each expression of a document as a decision diagram or, where it adds up several columns, as a sum of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, groupby
from operator import add
from typing import Any, NamedTuple

from xlogic.errors import Unsupported
from xlogic.importers.dmn import in_blocks
from xlogic.importers.pmml.derived import Formulas, operation
from xlogic.importers.pmml.diagrams import PENDING, Box, Diagram, Fork, leaves, variables
from xlogic.importers.pmml.leaves import OTHER, Leaves, is_gap, not_one_column
from xlogic.importers.pmml.monotone import ORDERS, Curve, computed
from xlogic.importers.pmml.sums import Sum, Term, added, itself
from xlogic.importers.pmml.variables import Category, Number, Variable
from xlogic.pmml.expressions import (
    INVALID,
    TRUE,
    Apply,
    Choice,
    Compound,
    Constant,
    Expression,
    Input,
    Lookup,
    Node,
    Probability,
    Test,
    Total,
    Tree,
    Winner,
)
from xlogic.pmml.reading import Document

# A plain tree takes about 10 steps for each tag of its file. The rest of the budget lasts a few seconds.
STEPS, STEPS_A_TAG = 1_000_000, 30
FEW_RULES = 12  # So many make one diagram of modest size, however they overlap.
Ranking = dict[Any, Sum]  # The rank of each class.
IDLE = object()  # The leaf of a term where its segment is not the chosen one.


class End(NamedTuple):
    """What a tree gives."""

    score: Any
    probabilities: tuple[float, ...] | None


class Reach(NamedTuple):
    """How much of a document is followed."""

    formulas: bool = False  # Arithmetic on several columns becomes a variable with a formula.
    missing: bool = True  # Rows with missing values are taken.
    poles: bool = True  # So are rows at which a formula is invalid, if no test of it is reached.


class Lowering:
    """The values of a document's expressions, each a diagram, a `Sum` or a `Ranking`.

    Sums are true only of the rows at which none of their terms, and nothing in `required`, is missing or invalid.
    """

    def __init__(self, document: Document, reach: Reach) -> None:
        self.reach, self.formulas = reach, Formulas(len(document.inputs))
        self.document, self.leaves = document, Leaves(STEPS + STEPS_A_TAG * document.size)
        self.variables: dict[Input, Variable] = {
            one: Number(place, one) if one.levels is None else Category(place, one)
            for place, one in enumerate(document.inputs)
        }
        self._known: dict[Any, Any] = {}
        self.required: list[Diagram] = []
        for treated in document.inputs.values():
            if not reach.missing:
                self._known[treated] = self.leaves.map(self[treated], lambda leaf: INVALID if leaf is None else leaf)
            self.required.append(self.leaves.map(self[treated], lambda leaf: INVALID if leaf is INVALID else 0.0))

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]

    def __getitem__(self, expression: Expression) -> Any:
        is_test = isinstance(expression, Test)  # Many nodes of many trees ask the same.
        key = (expression.operator, expression.subject, expression.values) if is_test else expression  # type: ignore[union-attr]
        if key not in self._known:
            self._known[key] = self._lowered(expression)
        return self._known[key]

    def diagram(self, expression: Expression) -> Diagram:
        if isinstance(found := self[expression], Sum | dict):
            raise not_one_column("tests a sum of several columns, or the result of a model that adds them up")
        return found

    def _lowered(self, expression: Expression) -> Any:
        match expression:
            case Constant():
                return expression.value
            case Input():
                variable = self.variables[expression]
                if isinstance(variable, Category):
                    variable.of(expression.levels or ())
                leaf = Curve(variable) if isinstance(variable, Number) else variable
                return Fork(variable, [(~variable.missing, leaf), (variable.missing, None)])
            case Test():
                return self._tested(expression)
            case Compound():
                return self._compound(expression)
            case Apply():
                return self._applied(expression)
            case Choice():
                return self._chosen(expression)
            case Lookup():
                return self._looked_up(expression)
            case Total():
                return self._total(expression)
            case Tree():
                return self.leaves.map(self._ends(expression), lambda end: end if is_gap(end) else end.score)
            case Probability():
                place = expression.place
                return self.leaves.map(
                    self._ends(expression.tree), lambda e: e if is_gap(e) else e.probabilities[place]
                )
            case Winner():
                pairs = zip(expression.classes, expression.ranks, strict=True)
                # The votes for no class come only from missing predictions, and such rows are left out anyway.
                return {label: self.sum(rank) for label, rank in pairs if label is not None}

    def _tested(self, test: Test) -> Diagram:
        if test.operator in ("isMissing", "isNotMissing"):
            wanted, value = test.operator == "isMissing", self[test.subject]
            if not isinstance(value, Sum | dict):
                return self.leaves.map(value, lambda leaf: leaf if leaf is INVALID else float((leaf is None) == wanted))
            self.required += [
                t.diagram for one in ([value] if isinstance(value, Sum) else value.values()) for t in one.terms
            ]
            return float(not wanted)
        subject = self._once(("tabulated", test.subject), partial(self._tabulated, test.subject))
        return self.leaves.bind(
            subject, lambda leaf, box: self.leaves.tested(test.operator, leaf, test.values, box), {}
        )

    def _tabulated(self, subject: Expression) -> Diagram:
        for leaf in leaves(diagram := self.diagram(subject)):
            if isinstance(leaf, Curve):
                leaf.tabulate(self.document.tested.get(subject, ()))
        if not self.reach.poles:
            self.required.append(self.leaves.map(diagram, lambda leaf: INVALID if leaf is INVALID else 0.0))
        return diagram

    def _compound(self, compound: Compound) -> Diagram:
        """Each leaf of the fold is the truth so far, in a tuple if further parts can still change it."""
        operator = compound.operator

        def joined(truth: Any, own: Any) -> Any:
            if own is INVALID:
                return own
            if operator == "surrogate":
                return (None,) if own is None else own
            if operator == "xor":
                return None if own is None else (float(truth != own),)
            return own if own == (operator == "or") else (None if own is None else truth,)

        def grow(part: Diagram, leaf: Any, box: Box) -> Diagram:
            return self.leaves.map(part, partial(joined, leaf[0]), box) if isinstance(leaf, tuple) else leaf

        result: Diagram = (float(operator == "and"),)
        for part in compound.parts:
            result = self.leaves.bind(result, partial(grow, self.diagram(part)), {})
        return self.leaves.map(result, lambda leaf: leaf[0] if isinstance(leaf, tuple) else leaf)

    def _looked_up(self, lookup: Lookup) -> Diagram:
        def keyed(place: int, key: Expression) -> Diagram:
            values = dict.fromkeys(row[place] for row in lookup.table)
            return self.leaves.bind(self.diagram(key), lambda leaf, box: self.leaves.named(leaf, values, box), {})

        def entry(key: tuple[Any, ...], _: Box) -> Any:
            if INVALID in key or None in key:
                return INVALID if INVALID in key else None
            return lookup.default if OTHER in key else lookup.table.get(key, lookup.default)

        return self.leaves.joined([keyed(*pair) for pair in enumerate(lookup.keys)], entry, {})

    def _applied(self, call: Apply) -> Any:
        name, given = call.function, [self[one] for one in call.arguments]
        sums = [place for place, one in enumerate(given) if isinstance(one, Sum)]
        if len(sums) == 1 and sum(isinstance(one, float) for one in given) == len(given) - 1:
            before, after = tuple(given[: sums[0]]), tuple(given[sums[0] + 1 :])
            return given[sums[0]] if name == "lenient" else given[sums[0]].applied(name, call.type, before, after)
        if (
            self.reach.formulas
            and not any(isinstance(one, Sum | dict) for one in given)
            and _needs_formula(name, given)
        ):
            return self._derived(call, given)
        if name in ("+", "-") and (sums or not (self.reach.formulas or _is_of_one_column(given))):
            parts = zip((1.0, 1.0 if name == "+" else -1.0), map(self._part, call.arguments), strict=True)
            # The operands may be wider than the result, so this is no replay.
            return replace(added(0.0, list(parts), call.type), is_replayed=call.type != "float" and not sums)
        diagrams = list(map(self.diagram, call.arguments))
        return self.leaves.joined(diagrams, partial(self.leaves.applied, name, call.type), {})

    def _derived(self, call: Apply, given: list[Diagram]) -> Diagram:
        """Arithmetic on several columns: a new variable, except where an argument or a zero divisor leaves a gap."""
        name, given = call.function, [self.leaves.bind(one, self.leaves.spelt_out, {}) for one in given]
        operands = list(map(self.formulas.of, given))
        # A difference of floats has the sign of the true one.
        formula = operation("-", "double", *operands) if name in ORDERS else operation(name, call.type, *operands)
        value = Curve(self.formulas.derived(formula))
        statuses = [self.leaves.map(one, lambda leaf: leaf if is_gap(leaf) else 0.0) for one in given]
        if name == "/":
            statuses[1] = self.leaves.bind(
                given[1], lambda leaf, box: self.leaves.tested("equal", leaf, (0.0,), box), {}
            )

        def grow(found: tuple[Any, ...], box: Box) -> Diagram:
            if any(map(is_gap, found)):
                return INVALID if INVALID in found else None
            return INVALID if any(found) else self.leaves.tested(name, value, (0.0,), box) if name in ORDERS else value

        return self.leaves.joined(statuses, grow, {})

    def _part(self, expression: Expression) -> Term | Sum:
        """A tree's votes and probabilities are picked from one diagram, so that it is one tree for all classes."""
        match expression:
            case Probability(tree, place):
                return Term(self._ends(tree), pick=lambda end: end.probabilities[place])
            case Test("isIn", Tree() as tree, values):
                return Term(self[tree], pick=lambda label: float(label in values))
        if isinstance(value := self[expression], Sum):
            return value
        spelt_out = partial(self.leaves.bind, self.diagram(expression), self.leaves.spelt_out, {})
        return Term(self._once(("numbers", expression), spelt_out))

    def sum(self, expression: Expression) -> Sum:
        if isinstance(part := self._part(expression), Sum):
            return part
        if isinstance(expression, Constant) and not is_gap(expression.value):
            return added(expression.value, [], "double")
        return added(0.0, [(1.0, part)], "double")

    def _total(self, total: Total) -> Sum:
        kind, parts = total.type, [(one.weight, self._part(one.value)) for one in total.addends]
        conditions = [one.condition for one in total.addends]
        if any(one is not TRUE for one in conditions):
            if total.is_mean:
                raise Unsupported("this PMML model averages segments that have predicates; use sum or selectFirst")
            self.required.append(self._first_true(conditions, None))
            gates = (self._first_true([one], -1) for one in conditions)
            parts = [(weight, self._gated(part, gate, 0)) for (weight, part), gate in zip(parts, gates, strict=True)]
        if len(parts) == 1 and isinstance(inner := parts[0][1], Sum):
            weight, start = (float(computed("cast", kind, one)) for one in (parts[0][0], total.start))
            result = inner.applied("cast", kind, (), ()) if kind == "float" else inner
            result = result.applied("*", kind, (weight,), ()) if weight != 1 else result
            result = result.applied("+", kind, (start,), ())
        else:
            result = added(total.start, parts, kind)
        if not total.is_mean:
            return result
        *_, weights = accumulate(one.weight for one in total.addends)
        return result.applied("/", kind, (), (float(computed("cast", kind, weights)),))

    def _first_true(self, conditions: Iterable[Expression], otherwise: Any) -> Diagram:
        """The place of the first condition that is true."""

        def settle(place: int, truth: Any) -> Any:
            return truth if truth is INVALID else place if truth else PENDING

        return self.leaves.first(map(self.diagram, conditions), settle, otherwise, {})

    def _chosen(self, choice: Choice) -> Any:
        options = [*(value for _, value in choice.cases), choice.otherwise]
        which = self._first_true((condition for condition, _ in choice.cases), len(choice.cases))
        values = {place: self[options[place]] for place in sorted(set(leaves(which)) - {INVALID})}
        if which in values:
            return values[which]
        if not any(isinstance(one, Sum | dict) for one in values.values()):
            return self.leaves.bind(which, lambda k, box: self.leaves.map(values.get(k, k), itself, box), {})
        live = [place for place, one in values.items() if not is_gap(one)]
        self.required.append(self.leaves.map(which, lambda place: 0.0 if place in live else None))
        if len(live) == 1:
            return values[live[0]]

        def one_of(sums: Sequence[Sum]) -> Sum:
            """Only one of the sums is not zero, so adding them all rounds as that one does."""
            gated = [self._gated(one, which, place) for one, place in zip(sums, live, strict=True)]
            is_replayed = all(one.is_replayed and one.type == gated[0].type for one in gated)
            whole = added(0.0, [(1.0, one) for one in gated], "double")
            return replace(whole, type=gated[0].type, is_replayed=is_replayed)

        if not (classes := next((one for one in values.values() if isinstance(one, dict)), None)):
            return one_of([self.sum(options[place]) for place in live])
        rankings = [self.ranking(options[place], tuple(classes)) for place in live]
        return {label: one_of([one[label] for one in rankings]) for label in classes}

    def _gated(self, part: Any, which: Diagram, place: int) -> Any:
        """A term or a sum where `which` has this place as its leaf, and zero elsewhere."""
        if isinstance(part, Sum):
            part = part.unlinked()
            terms = (self._gated(term, which, place) for term in (Term(part.start), *part.terms))
            return replace(part, terms=tuple(terms), start=0.0)

        def grow(leaf: Any, box: Box) -> Diagram:
            return self.leaves.map(part.diagram, itself, box) if leaf == place else leaf if leaf is INVALID else IDLE

        diagram = self._once(("gated", which, place, part.diagram), partial(self.leaves.bind, which, grow, {}))
        return Term(diagram, part.weight, lambda leaf: 0.0 if leaf is IDLE else part.pick(leaf))

    def ranking(self, expression: Expression, classes: tuple[Any, ...]) -> Ranking:
        """Ranks whose first maximum is the class that an expression gives."""
        if _is_long_rule_list(expression):
            assert isinstance(expression, Choice)
            return self._by_precedence(expression, classes)
        if isinstance(value := self[expression], dict):
            return value
        return {label: added(0.0, [(1.0, Term(value, pick=_vote_for(label)))], "double") for label in classes}

    def _by_precedence(self, rules: Choice, classes: tuple[Any, ...]) -> Ranking:
        """As for a decision table: in each block the first rule that fires votes, and it outvotes all later blocks."""
        votes, blocks = in_blocks(len(rules.cases))[0], []
        for weight, members in groupby(zip(votes, rules.cases, strict=True), lambda pair: pair[0]):
            block = Choice(tuple(case for _, case in members), Constant(IDLE), rules.type)
            blocks.append((float(weight), self[block]))
        default = self[rules.otherwise]
        return {
            label: added(label == default, [(w, Term(one, pick=_vote_for(label))) for w, one in blocks], "double")
            for label in classes
        }

    def _ends(self, tree: Tree) -> Diagram:
        def grow(truth: Any, box: Box) -> Diagram:
            return self._below(tree, tree.root, box) if truth == 1 else None

        return self._once(("ends", tree), lambda: self.leaves.bind(self.diagram(tree.root.predicate), grow, {}))

    def _below(self, tree: Tree, node: Node, box: Box) -> Diagram:
        end = None if node.score is None else End(node.score, node.probabilities)
        if not node.children:
            return end
        ways = {"none": PENDING, "lastPrediction": end, "nullPrediction": None, "defaultChild": node.default_child}
        unknown = ways.get(tree.strategy, tree.strategy)

        def settle(place: int, truth: Any) -> Any:
            return unknown if truth is None else None if truth is INVALID else place if truth else PENDING

        def grow(way: Any, inner: Box) -> Diagram:
            if isinstance(way, str):
                return self.leaves.map(self._evidence(tree, node, inner), partial(_blended, tree.classes), inner)
            return self._below(tree, node.children[way], inner) if isinstance(way, int) else way

        predicates = (self.diagram(child.predicate) for child in node.children)
        return self.leaves.bind(self.leaves.first(predicates, settle, end if tree.keeps_last else None, box), grow, box)

    def _evidence(self, tree: Tree, node: Node, box: Box) -> Diagram:
        """The confidences or counts of all the leaves that an unknown predicate lets a row reach."""

        def grow(truths: tuple[Any, ...], inner: Box) -> Diagram:
            reached: list[tuple[float, Diagram]] = []
            is_spread = False
            for child, truth in zip(node.children, truths, strict=True):
                if truth is INVALID:
                    return None
                is_spread |= truth is None
                if truth != 0:
                    reached.append((child.share if is_spread else 1.0, self._evidence(tree, child, inner)))
                if truth == 1 and (not is_spread or tree.strategy == "aggregateNodes"):
                    break
            if not reached:
                return (node.evidence or None) if tree.keeps_last or not node.children else None
            weights, diagrams = zip(*reached, strict=True)
            return self.leaves.joined(diagrams, lambda found, _: _weighted(weights, found), inner)

        return self.leaves.joined([self.diagram(child.predicate) for child in node.children], grow, box)


def _vote_for(label: Any) -> Callable[[Any], float]:
    return lambda leaf: float(leaf == label)


def _is_of_one_column(diagrams: Sequence[Diagram]) -> bool:
    """Whether a sum of diagrams is a monotone function of one column, piece by piece."""
    curved = sum(any(isinstance(leaf, Curve) for leaf in leaves(one)) for one in diagrams)
    return curved <= 1 and len(set().union(*map(variables, diagrams))) <= 1


def _needs_formula(name: str, diagrams: Sequence[Diagram]) -> bool:
    """Whether a function joins numbers that vary, or is arithmetic on levels and bins of too many columns to list."""
    curved = sum(any(isinstance(leaf, Curve) for leaf in leaves(one)) for one in diagrams)
    varying = sum(type(one) is Fork or isinstance(one, Curve) for one in diagrams)
    return curved > 1 or (name in ("+", "-") and varying > 1 and not _is_of_one_column(diagrams))


def _is_long_rule_list(expression: Expression) -> bool:
    if not isinstance(expression, Choice) or len(expression.cases) <= FEW_RULES:
        return False
    values = [*(value for _, value in expression.cases), expression.otherwise]
    return all(isinstance(one, Constant) and one.value is not None for one in values)


def _weighted(weights: Sequence[float], evidence: Sequence[Any]) -> tuple[float, ...] | None:
    if None in evidence:
        return None
    return tuple(reduce(add, map(float.__mul__, weights, own), 0.0) for own in zip(*evidence, strict=True))


def _blended(classes: tuple[Any, ...], evidence: tuple[float, ...] | None) -> End | None:
    if evidence is None or not (whole := reduce(add, evidence)) > 0:
        return None
    return End(classes[evidence.index(max(evidence))], tuple(one / whole for one in evidence))

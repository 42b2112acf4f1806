"""The baseline of the record level: a CP-SAT model of one account's transactions and a LightGBM model's trees.

A Boolean says whether a transaction is present, and another whether an aggregate is at most a threshold. Amounts are
whole cents. A threshold on a count, a sum or a mean is a linear constraint, and one on a minimum or a maximum a clause.
"""

from collections import defaultdict
from itertools import pairwise
from math import floor
from time import process_time

from ortools.sat.python import cp_model

from benchmarks.berka import AGGREGATES
from benchmarks.cases import LIMIT
from benchmarks.cpsat_peer import SCALE, Formula

FINE = 1000  # A threshold on a mean is kept to this part of a cent.


class Deletions(Formula):
    """The deletions that give the account another class."""

    def __init__(self, model, row, transactions, settings) -> None:
        self.ensemble, self.settings, self.model, self.row = self, settings, cp_model.CpModel(), row.iloc[0]
        self.present = [self.model.new_bool_var("") for _ in range(len(transactions))]
        trees = [tree["tree_structure"] for tree in model.booster_.dump_model()["tree_info"]]
        self.at_most, self.empty, self.lefts = defaultdict(dict), {}, {}
        lead = sum(map(self._value_of, trees))
        self.model.add(lead <= 0 if model.predict(row)[0] else lead > 0)
        for name, literals in self.at_most.items():
            function, column, where = AGGREGATES[name]
            counts = [True] * len(transactions) if where is None else transactions[where[0]] == where[1]
            terms = zip(self.present, transactions[column], counts, strict=True)
            self._define(
                name, function, [(p, round(100 * x)) for p, x, does in terms if does], sorted(literals.items())
            )

    def _value_of(self, tree):
        leaves = list(self._leaves(tree, []))
        self.model.add_exactly_one(chosen := [self.model.new_bool_var("") for _ in leaves])
        for choice, (path, _) in zip(chosen, leaves, strict=True):
            self.model.add_bool_and(path).only_enforce_if(choice)
            self.model.add_bool_or([choice, *(~literal for literal in path)])
        return cp_model.LinearExpr.weighted_sum(chosen, [value for _, value in leaves])

    def _leaves(self, node, path):
        if "leaf_value" in node:
            yield path, round(SCALE * node["leaf_value"])
        elif (name := self.row.index[node["split_feature"]]) not in AGGREGATES:
            yield from self._leaves(node["left_child" if self.row[name] <= node["threshold"] else "right_child"], path)
        else:
            left = self._goes_left(name, node)
            yield from self._leaves(node["left_child"], [*path, left])
            yield from self._leaves(node["right_child"], [*path, ~left])

    def _goes_left(self, name, node):
        """Where LightGBM saw no missing value in training, it reads one as 0."""
        threshold = node["threshold"]
        if threshold not in self.at_most[name]:
            self.at_most[name][threshold] = self.model.new_bool_var("")
        if AGGREGATES[name][0] in ("count", "sum"):
            return self.at_most[name][threshold]
        if name not in self.empty:
            self.empty[name] = self.model.new_bool_var("")
        if_empty = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        if (key := (name, threshold, if_empty)) not in self.lefts:
            left = self.lefts[key] = self.model.new_bool_var("")
            self.model.add_implication(self.empty[name], left if if_empty else ~left)
            self.model.add_bool_or([self.empty[name], ~left, self.at_most[name][threshold]])
            self.model.add_bool_or([self.empty[name], left, ~self.at_most[name][threshold]])
        return self.lefts[key]

    def _define(self, name, function, terms, literals) -> None:
        model = self.model
        for (_, lower), (_, higher) in pairwise(literals):
            model.add_implication(lower, higher)
        if name in self.empty:
            self._any(~self.empty[name], [p for p, _ in terms])
        if function in ("min", "max"):
            for t, literal in literals:
                beyond = [p for p, cents in terms if (cents <= 100 * t) == (function == "min")]
                self._any(literal if function == "min" else ~literal, beyond)
            return
        count, total = (self._total([(p, 1 if is_count else x) for p, x in terms]) for is_count in (True, False))
        for t, literal in literals:
            t = min(t, 1e9)
            excess = count - floor(t) if function == "count" else total - floor(100 * t)
            excess = FINE * total - round(100 * FINE * t) * count if function == "mean" else excess
            model.add(excess <= 0).only_enforce_if(literal)
            model.add(excess > 0).only_enforce_if(~literal)

    def _any(self, literal, others) -> None:
        self.model.add_bool_or([~literal, *others])
        self.model.add_bool_and([~other for other in others]).only_enforce_if(~literal)

    def _total(self, terms):
        total = self.model.new_int_var(sum(min(x, 0) for _, x in terms), sum(max(x, 0) for _, x in terms), "")
        self.model.add(total == sum(x * p for p, x in terms))
        return total

    def smallest(self) -> int:
        """How many deletions flip the class, or 0 if none do."""
        self.model.minimize(len(self.present) - sum(self.present))
        return round(self.solve(process_time() + LIMIT) or 0)

    def reason(self, order: list[int]) -> int:
        """The size of the reason that deletion leaves. As in xlogic, it tries ever more records at once."""
        end, kept, place, size = process_time() + LIMIT, set(order), 0, 1
        while place < len(order):
            fewer = kept - set(order[place : place + size])
            for record, variable in enumerate(self.present):
                self.model.proto.variables[variable.index].domain[0] = int(record in fewer)
            if self.solve(end) is None:
                kept, place, size = fewer, place + size, 2 * size
            else:
                place, size = place + (size == 1), max(size // 2, 1)
        return len(kept)

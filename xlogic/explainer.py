"""The entry point: one model, and every question about its decisions."""

from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from xlogic.arguments import require_choice
from xlogic.arrays import Array
from xlogic.binding.layout import as_table
from xlogic.binding.shading import shading_layer
from xlogic.claims.anchors import anchor_rule
from xlogic.claims.decision import decision_fairness
from xlogic.claims.fairness import fairness
from xlogic.claims.foreign import claimed_groups, library_of
from xlogic.claims.implication import implication
from xlogic.claims.influence import irrelevance, scored
from xlogic.claims.monotonicity import monotonicity
from xlogic.claims.recourse import recourse
from xlogic.claims.sufficiency import sufficiency
from xlogic.claims.whole import conjuncts
from xlogic.clock import Deadline, seconds_of
from xlogic.core import NO_ROW, Core
from xlogic.dmn.table import TableRule
from xlogic.errors import DataError, SchemaError
from xlogic.importers.source import Source
from xlogic.presentation import captioned
from xlogic.queries import membership
from xlogic.queries.abductive import abductive
from xlogic.queries.context import QueryContext
from xlogic.queries.contrastive import contrastive
from xlogic.queries.counterfactual import Request, counterfactuals
from xlogic.queries.enumeration import attribution
from xlogic.queries.expected_responsibility import expected_responsibility
from xlogic.queries.explain import explain
from xlogic.queries.export import formula
from xlogic.queries.inflation import inflated
from xlogic.queries.minimal_responsibility import minimal_responsibility
from xlogic.queries.responsibility import responsibility
from xlogic.queries.summary import measures, summarised
from xlogic.queries.value_levels import coarse_reason
from xlogic.render.diagram import Diagram, Layer
from xlogic.results import (
    Abductive,
    Attribution,
    Contrastive,
    Counterfactual,
    DecisionFairness,
    Enumeration,
    Explanation,
    Fairness,
    Implication,
    Irrelevance,
    Membership,
    Monotonicity,
    Recourse,
    Responsibility,
    Score,
    Sufficiency,
    Summary,
)
from xlogic.rules.building import Budget, rule_set
from xlogic.rules.claims import table_rule
from xlogic.rules.ruleset import RuleSet
from xlogic.schema import Schema
from xlogic.solvers import ENGINES
from xlogic.solvers.options import Options

if TYPE_CHECKING:
    from xlogic.audit import Audit

KINDS = {"contingency": responsibility, "minimal": minimal_responsibility, "expected": expected_responsibility}


class Explainer:
    """Explains the decisions of a fitted classifier or Pipeline, in the columns of its raw rows.

    `data` holds reference rows: they give the columns' types, levels and ranges. `time_limit` is in seconds per
    call. Every query takes a `row` (a Series, a one-row DataFrame, a dict or a 1-D array), a `level` to be
    solved at, and a `time_limit` of its own. Out of time, it returns its best valid answer with `proved` false.
    With a `threshold`, a binary model decides as it would inside scikit-learn's FixedThresholdClassifier, and a
    regressor gives class 1 where it predicts at least that. `bands` map each class to its least score, or the lowest
    to None. They cut a regressor's prediction, a scorecard's points or a binary model's probability.
    `decisions` are those that were really made: a column of `data`, or a class for each of its rows. A row on which
    the model differs raises `DecisionDiffers`.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        schema: Schema | Mapping[str, Any] | str | PathLike[str] | None = None,
        engine: str = "auto",
        time_limit: float = 10.0,
        threshold: float | None = None,
        *,
        bands: Mapping[Any, float | None] | None = None,
        decisions: Any = None,
    ) -> None:
        require_choice("engine", engine, ["auto", *ENGINES])
        # A command has read the model already.
        source = model if isinstance(model, Source) else Source(model, threshold, bands)
        self.bands = source.bands and source.bands.as_dict()
        self.model, self.threshold, self.data, self.engine = source.model, source.threshold, data, engine
        self.schema, options = as_schema(schema), Options("search" if engine == "auto" else engine)
        self.core = self._new_core(source, data, self.schema, time_limit, options, decisions)

    def _new_core(self, *arguments: Any) -> Core:
        return Core(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.model, self.data, self.schema, self.engine, self.time_limit, self.threshold
        return partial(Explainer, bands=self.bands, decisions=self.core.decisions), arguments

    @property
    def time_limit(self) -> float:
        return self.core.time_limit

    @time_limit.setter
    def time_limit(self, seconds: float) -> None:
        self.core.time_limit = seconds_of(seconds)

    @property
    def features(self) -> tuple[str, ...]:
        return self.core.binding.layout.names

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.core.binding.reference.labels

    def predict(self, rows: Any) -> Array:
        """The classes that xlogic's own form of the model gives, which are those of `model.predict`."""
        with self.core.lock:
            return self.core.binding.predict(rows)

    def explain(
        self,
        row: Any,
        *,
        allow_protected: bool | Iterable[str] = False,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> Explanation:
        """A sufficient reason, the nearest counterfactual and responsibility, within one time limit."""
        return self.core.ask(row, level, time_limit, explain, Request(allow_protected=allow_protected))

    def abductive(
        self,
        row: Any,
        smallest: bool = False,
        weights: Mapping[str, float] | None = None,
        inflate: bool = False,
        *,
        prefer: Iterable[str] = (),
        exclude: Iterable[str] = (),
        level: str = "feature",
        time_limit: float | None = None,
    ) -> Abductive:
        """A sufficient reason: a minimal set of features whose values force the prediction. Least by any `weights`."""

        def query(context: QueryContext, deadline: Deadline) -> Abductive:
            first = deadline.share(0.7) if inflate else deadline
            find = partial(abductive, context, first, smallest, weights, prefer, exclude)
            reason = coarse_reason(context, first, find) if level in context.subject.mapping.value_levels else find()
            return inflated(context, reason, deadline) if inflate else reason

        return self.core.ask_at_any_level(row, level, time_limit, query)

    def contrastive(
        self,
        row: Any,
        smallest: bool = False,
        *,
        prefer: Iterable[str] = (),
        exclude: Iterable[str] = (),
        level: str = "feature",
        time_limit: float | None = None,
    ) -> Contrastive:
        """A minimal set of features whose change can give another class."""
        return self.core.ask(row, level, time_limit, contrastive, smallest, prefer, exclude)

    def all_abductive(
        self, row: Any, *, level: str = "feature", time_limit: float | None = None
    ) -> Enumeration[Abductive]:
        """Every sufficient reason, lazily. The time limit covers the whole enumeration."""
        return Enumeration(self.core.enumerate(row, level, time_limit, abductive=True))

    def all_contrastive(
        self, row: Any, *, level: str = "feature", time_limit: float | None = None
    ) -> Enumeration[Contrastive]:
        """Every contrastive explanation, lazily. The time limit covers the whole enumeration."""
        return Enumeration(self.core.enumerate(row, level, time_limit, abductive=False))

    def necessary(
        self, row: Any, feature: str, *, level: str = "feature", time_limit: float | None = None
    ) -> Membership:
        """Whether a feature is in every sufficient reason."""
        return self.core.ask(row, level, time_limit, membership.necessary, feature)

    def relevant(
        self, row: Any, feature: str, *, level: str = "feature", time_limit: float | None = None
    ) -> Membership:
        """Whether a feature is in some sufficient reason."""
        return self.core.ask(row, level, time_limit, membership.relevant, feature)

    def attribution(self, row: Any, *, level: str = "feature", time_limit: float | None = None) -> Attribution:
        """The share of all sufficient reasons that each feature is in."""
        return self.core.ask(row, level, time_limit, attribution)

    def counterfactual(
        self,
        row: Any,
        target: Any = None,
        cost: str = "l1",
        weights: Mapping[str, float] | None = None,
        immutable: Iterable[str] = (),
        *,
        max_changes: int | None = None,
        limits: Mapping[str, Mapping[str, Any]] | None = None,
        region: bool = False,
        allow_protected: bool | Iterable[str] = False,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> Counterfactual:
        """The nearest row of another class. `limits` gives features a direction, min, max or step.

        Derived features and their sources never change. Protected ones change only if `allow_protected` is True
        or names them.
        """
        request = Request(target, cost, weights, immutable, max_changes, limits, region, allow_protected)
        return self.core.ask(row, level, time_limit, counterfactuals, request, 1)[0]

    def counterfactuals(
        self, row: Any, count: int = 3, *, level: str = "feature", time_limit: float | None = None, **options: Any
    ) -> tuple[Counterfactual, ...]:
        """Up to `count` counterfactuals, each the nearest that does not make all the changes of an earlier one.

        Takes the options of `counterfactual`. If there are fewer, the last has no `row`, and says if that is proved.
        """
        return self.core.ask(row, level, time_limit, counterfactuals, Request.of(options), count)

    def responsibility(
        self, row: Any, kind: str = "contingency", *, level: str = "feature", time_limit: float | None = None
    ) -> Responsibility:
        """Each feature's causal responsibility for the prediction."""
        require_choice("kind", kind, KINDS)
        return self.core.ask(row, level, time_limit, KINDS[kind])

    def verify(
        self,
        row: Any,
        features: Any,
        *,
        top: int | None = None,
        minimal: bool = False,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> Sufficiency:
        """Whether the row's values of these features force its class; with `minimal`, also that none is redundant.

        `features` are names, or the `top` of some weights or of a shap, lime or Anchor explanation.
        """

        def query(context: QueryContext, deadline: Deadline) -> Sufficiency:
            return sufficiency(context, deadline, claimed_groups(self.core.binding, context, features, top), minimal)

        return self.core.ask(row, level, time_limit, query)

    def verify_counterfactual(
        self,
        row: Any,
        proposed: Any,
        nearest: bool = False,
        tolerance: float | None = None,
        *,
        level: str = "feature",
        time_limit: float | None = None,
        **options: Any,
    ) -> Recourse:
        """Whether a row, or a dict of new values, flips the class and is feasible. Takes `counterfactual`'s options.

        With `nearest`, it must also cost at most `tolerance` more than the nearest: by default 0.01, and
        proportionally less under small `weights`.
        """
        return self.core.ask(row, level, time_limit, recourse, proposed, Request.of(options), nearest, tolerance)

    def verify_irrelevant(
        self, row: Any, feature: str, *, level: str = "feature", time_limit: float | None = None
    ) -> Irrelevance:
        """Whether a feature is in no sufficient reason."""
        return self.core.ask(row, level, time_limit, irrelevance, feature)

    def verify_responsibility(
        self,
        row: Any,
        feature: str,
        score: float,
        kind: str = "contingency",
        tolerance: float = 0.005,
        *,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> Score:
        """Whether a feature's responsibility is within `tolerance` of `score`."""
        require_choice("kind", kind, KINDS)
        return self.core.ask(row, level, time_limit, scored, KINDS[kind], feature, score, tolerance)

    def verify_rule(
        self, rule: Any, target: Any = None, *, level: str = "feature", time_limit: float | None = None
    ) -> Implication:
        """Whether every row that meets a condition, an Anchor or a DMN table's claim has the class `target`."""

        def query(context: QueryContext, deadline: Deadline) -> Implication:
            if isinstance(rule, TableRule):
                return table_rule(context, deadline, rule if target is None else rule._replace(target=target))
            claimed = anchor_rule(context, rule, target) if library_of(rule) == "anchor" else (conjuncts(rule), target)
            return implication(context, deadline, *claimed)

        return self.core.ask(NO_ROW, level, time_limit, query)

    def fairness(
        self,
        protected: Iterable[str] | None = None,
        where: str | None = None,
        *,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> Fairness:
        """Whether no two rows that differ only in protected features, by default the schema's, differ in class."""
        return self.core.ask(NO_ROW, level, time_limit, fairness, protected, where)

    def decision_fairness(
        self,
        row: Any,
        protected: Iterable[str] | None = None,
        *,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> DecisionFairness:
        """Whether every, some or no sufficient reason uses a protected feature. It holds unless every one does."""
        return self.core.ask(row, level, time_limit, decision_fairness, protected)

    def monotonicity(
        self,
        feature: str,
        direction: str = "up",
        target: Any = None,
        where: str | None = None,
        *,
        time_limit: float | None = None,
    ) -> Monotonicity:
        """Whether moving a feature in a direction never loses `target`, by default a binary model's second class."""
        return self.core.ask(NO_ROW, "feature", time_limit, monotonicity, feature, direction, target, where)

    def summary(self, rows: Any, *, level: str = "feature", time_limit: float | None = None) -> Summary:
        """Each feature's mean responsibility, and how often it is necessary or relevant. The limit is for each row."""
        table = as_table(rows, self.core.binding.layout.columns, self.core.binding.source)
        if not len(table):
            raise DataError("there are no rows to summarise")
        each = [self.core.ask(table.iloc[[k]], level, time_limit, measures) for k in range(len(table))]
        return summarised(each, self.core.context(NO_ROW, level).subject)

    def rules(
        self,
        rows: Any = None,
        coverage: float = 0.95,
        max_rules: int | None = None,
        *,
        complete: bool = False,
        held_out: Any = None,
        total_time: float = 300.0,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> RuleSet:
        """Few proved rules that cover a share of the rows, by default the data's; if `complete`, the whole domain.

        `held_out` is other rows to measure coverage on, or a share to set aside. `time_limit` is for each rule.
        """
        budget = Budget(coverage, max_rules, complete, seconds_of(total_time, "total_time"))
        return self.core.ask(NO_ROW, level, time_limit, rule_set, self.core.binding, rows, held_out, budget)

    def audit(self, rows: Any, n_jobs: int | None = None, **options: Any) -> "Audit":
        """Explain every row, by default on all cores. With `out`, a folder, it is stored, resumable and reported.

        The options are those of `xlogic.audit.run.audit`.
        """
        from xlogic.audit.run import audit  # Its libraries would slow down every other command.

        return audit(self, rows, n_jobs, **options)

    def diagram(self, shading: Any = None) -> Diagram:
        """The schema over the model's features, shaded by "importances", by "missing" values, or by given weights.

        Weights are a dict or Series by feature, or an array with one for each column that the estimator is given.
        """
        layer = Layer() if shading is None else shading_layer(self.core.binding, shading)
        return captioned(self.core.context(NO_ROW, "feature").subject, layer)

    def encode(
        self,
        row: Any,
        format: str = "dimacs",
        features: Iterable[str] | None = None,
        *,
        level: str = "feature",
        time_limit: float | None = None,
    ) -> str:
        """A formula that is unsatisfiable exactly when these features, by default a sufficient reason, suffice."""
        require_choice("format", format, ["dimacs", "smtlib"])
        return self.core.ask(row, level, time_limit, formula, format, features)


def as_schema(given: Any) -> Schema:
    if given is None or isinstance(given, Mapping):
        return Schema.from_dict(dict(given)) if given else Schema()
    if not isinstance(given, Schema | str | PathLike):
        raise SchemaError(f"schema is a {type(given).__name__}; give a Schema, a dict or a path")
    return given if isinstance(given, Schema) else Schema.load(given)

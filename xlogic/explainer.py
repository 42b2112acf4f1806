"""The entry point: one model, and every question about its decisions."""

from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from xlogic import results
from xlogic.arguments import require_choice
from xlogic.arrays import Array, Bools
from xlogic.batch import batch
from xlogic.binding.layout import as_table
from xlogic.binding.plausible.learning import require_share
from xlogic.binding.plausible.saved import PlausibleRegion, saved_form
from xlogic.binding.shading import shading_layer
from xlogic.claims.anchors import anchor_rule
from xlogic.claims.decision import decision_fairness
from xlogic.claims.fairness import fairness
from xlogic.claims.foreign import claimed_groups, library_of
from xlogic.claims.group_rates import group_fairness
from xlogic.claims.implication import implication
from xlogic.claims.influence import irrelevance, scored
from xlogic.claims.monotonicity import monotonicity
from xlogic.claims.proxies import proxies
from xlogic.claims.recourse import recourse
from xlogic.claims.scores import score_claim, score_range, sensitivity, sensitivity_claim
from xlogic.claims.sufficiency import sufficiency
from xlogic.claims.whole import conjuncts
from xlogic.clock import Deadline, seconds_of
from xlogic.core import NO_ROW, Core
from xlogic.dmn.table import TableRule
from xlogic.errors import DataError, QueryError, SchemaError
from xlogic.files.models import load_model
from xlogic.files.regions import load_region
from xlogic.files.related import open_tables
from xlogic.importers.source import Source
from xlogic.presentation import captioned
from xlogic.queries import membership
from xlogic.queries.abductive import abductive
from xlogic.queries.context import QueryContext, listed, over_records
from xlogic.queries.contrastive import contrastive
from xlogic.queries.counted_reasons import precise_reason, principal_reasons
from xlogic.queries.counterfactual import Request, counterfactuals
from xlogic.queries.enumeration import attribution
from xlogic.queries.expected_responsibility import expected_responsibility
from xlogic.queries.explain import explain
from xlogic.queries.export import FORMATS, formula
from xlogic.queries.inflation import inflated
from xlogic.queries.minimal_responsibility import minimal_responsibility
from xlogic.queries.notice import NoticeRequest, notice
from xlogic.queries.radius import robustness, within_radius
from xlogic.queries.responsibility import responsibility
from xlogic.queries.summary import measures, summarised
from xlogic.queries.value_levels import coarse_reason
from xlogic.render.diagram import Diagram, Layer
from xlogic.rules.building import Budget, rule_set
from xlogic.rules.claims import table_rule
from xlogic.rules.comparing import Rival, comparison
from xlogic.rules.ruleset import RuleSet
from xlogic.schema import Schema
from xlogic.solvers.engines import options_for

if TYPE_CHECKING:
    from xlogic.audit import Audit

Names = Iterable[str]
Seconds = float | None
KINDS = {"contingency": responsibility, "minimal": minimal_responsibility, "expected": expected_responsibility}


class Explainer:
    """Explains the decisions of a fitted classifier or Pipeline, in the columns of its raw rows.

    Out of time, a query returns its best valid answer with `proved` false. The first six arguments, and `bands`, are
    also attributes.

    Args:
        model: A fitted model or Pipeline.
        data: Reference rows, which give the columns' types, levels and ranges.
        schema: A `Schema`, its path, or a dict.
        engine: `"search"`, `"sat"`, `"smt"`, or `"auto"`, in which the first two race. They all prove the same things.
            A solver can be named, as in `"sat:glucose4"` or `"smt:cvc5"`.
        time_limit: Seconds for each call.
        threshold: A binary model decides as inside scikit-learn's FixedThresholdClassifier, and a regressor gives
            class 1 where it predicts at least this.
        bands: Each class with its least score, and the lowest with None. They cut a regressor's prediction, a
            scorecard's points or a binary model's probability.
        decisions: Those that were really made: a column of `data`, or a class for each of its rows. A row on which
            the model differs raises `DecisionDiffers`.
        plausible: Narrow the domain of every query to rows like the data. Give the share of held-out real rows that
            the region is to hold, such as 0.95, or a `PlausibleRegion`, or the path of a saved one.
        tables: The records that the schema's aggregates are taken over. For each entity, give a DataFrame, the path
            of a file, or the URL of a database. One URL alone gives all of that database's tables.

    Args of the queries:
        row: A Series, a one-row DataFrame, a dict or a 1-D array.
        rows: A DataFrame or an array.
        feature: The name of a feature or, at another level, of a group.
        level: The level of the schema to solve at, such as `"entity"`. Names are then those of its groups. At
            `"record"` they are the row's related records, each of which is present or deleted.
        time_limit: Seconds for this call, in place of the Explainer's.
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
        plausible: float | PlausibleRegion | str | PathLike[str] | None = None,
        tables: Mapping[str, Any] | str | None = None,
    ) -> None:
        options = options_for(engine)
        # A command has read the model already.
        source = model if isinstance(model, Source) else Source(model, threshold, bands)
        self.bands = source.bands and source.bands.as_dict()
        self.model, self.threshold, self.data, self.engine = source.model, source.threshold, data, engine
        self.schema = as_schema(schema)
        region, opened = _as_plausible(plausible), open_tables(tables, self.schema)
        self.core = self._new_core(source, data, self.schema, time_limit, options, decisions, region, opened)

    def _new_core(self, *arguments: Any) -> Core:
        return Core(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.model, self.data, self.schema, self.engine, self.time_limit, self.threshold
        checked: dict[str, Any] = {"decisions": self.core.decisions, "plausible": self.plausible}
        checked |= {"tables": self.core.binding.tables}
        return partial(Explainer, bands=self.bands, **checked), arguments

    @property
    def plausible(self) -> PlausibleRegion | None:
        """The plausible region that every query assumes, or None."""
        region = self.core.binding.model.domain.region
        return None if region is None else saved_form(region)

    @property
    def time_limit(self) -> float:
        """Seconds for each call that gives no limit of its own."""
        return self.core.time_limit

    @time_limit.setter
    def time_limit(self, seconds: float) -> None:
        self.core.time_limit = seconds_of(seconds)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the model's features. A set of 0/1 columns that the schema joins is one feature."""
        return self.core.binding.layout.names

    @property
    def classes(self) -> tuple[Any, ...]:
        """The model's classes, in its own order."""
        return self.core.binding.reference.labels

    def predict(self, rows: Any) -> Array:
        """The classes that xlogic's own form of the model gives, which are those of `model.predict`."""
        with self.core.lock:
            return self.core.binding.predict(rows)

    def is_plausible(self, rows: Any) -> Bools:
        """For each row, whether it lies in the plausible region. If none is assumed, that of 0.95 is learnt."""
        with self.core.lock:
            return self.core.binding.is_plausible(rows)

    def explain(
        self, row: Any, *, allow_protected: bool | Names = False, level: str = "feature", time_limit: Seconds = None
    ) -> results.Explanation:
        """A sufficient reason, the nearest counterfactual and responsibility, within one time limit.

        `allow_protected` is as in `counterfactual`.
        """
        return self.core.ask(row, level, time_limit, explain, Request(allow_protected=allow_protected))

    def abductive(
        self,
        row: Any,
        smallest: bool = False,
        weights: Mapping[str, float] | None = None,
        inflate: bool = False,
        *,
        prefer: Names = (),
        exclude: Names = (),
        radius: float | None = None,
        precision: float | None = None,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Abductive | results.CountedReason:
        """A sufficient reason, or AXp: a minimal set of features whose values force the prediction.

        Args:
            smallest: Find one with the fewest features.
            weights: Find one of least total weight. Features that are not named weigh 1.
            inflate: Widen each condition in turn, as far as the reason stays sufficient.
            prefer: Features to keep in it for as long as possible.
            exclude: Features to do without.
            radius: Let a free number move by only this share of its range in the data. A free category takes any level.
            precision: Give instead a `CountedReason` that reaches this precision on the data, and from which no
                feature can be dropped. It forces nothing, and goes with none of the options above.
        """
        if precision is not None:
            if smallest or inflate or listed(prefer) or listed(exclude) or weights is not None or radius is not None:
                raise QueryError("precision cannot go with smallest, weights, inflate, prefer, exclude or radius")
            return self.core.ask(row, level, time_limit, precise_reason, precision)

        @over_records
        def query(context: QueryContext, deadline: Deadline) -> results.Abductive:
            if context.subject.records and (inflate or radius is not None):
                raise QueryError("a record is only present or deleted, so inflate and radius do not apply to it")
            context = context if radius is None else within_radius(context, radius)
            # A reason matters more than its widening, so it may take most of the time.
            first = deadline.share(0.7) if inflate else deadline
            find = partial(abductive, context, first, smallest, weights, prefer, exclude)
            reason = coarse_reason(context, first, find) if level in context.subject.mapping.value_levels else find()
            return inflated(context, reason, deadline) if inflate else reason

        return self.core.ask_at_any_level(row, level, time_limit, query)

    def principal_reasons(
        self, row: Any, count: int = 4, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.PrincipalReasons:
        """At most `count` features that do most for the prediction, by their precision on the data."""
        return self.core.ask(row, level, time_limit, principal_reasons, count)

    def contrastive(
        self,
        row: Any,
        smallest: bool = False,
        *,
        prefer: Names = (),
        exclude: Names = (),
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Contrastive:
        """A contrastive explanation, or CXp: a minimal set of features whose change can give another class.

        Args:
            smallest: Find one with the fewest features.
            prefer: Features to keep in it for as long as possible.
            exclude: Features to do without.
        """
        return self.core.ask(row, level, time_limit, contrastive, smallest, prefer, exclude)

    def all_abductive(
        self, row: Any, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.Enumeration[results.Abductive]:
        """Every sufficient reason, lazily. The time limit covers the whole enumeration."""
        return results.Enumeration(self.core.enumerate(row, level, time_limit, abductive=True))

    def all_contrastive(
        self, row: Any, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.Enumeration[results.Contrastive]:
        """Every contrastive explanation, lazily. The time limit covers the whole enumeration."""
        return results.Enumeration(self.core.enumerate(row, level, time_limit, abductive=False))

    def necessary(
        self, row: Any, feature: str, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.Membership:
        """Whether a feature is in every sufficient reason."""
        return self.core.ask(row, level, time_limit, membership.necessary, feature)

    def relevant(
        self, row: Any, feature: str, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.Membership:
        """Whether a feature is in some sufficient reason."""
        return self.core.ask(row, level, time_limit, membership.relevant, feature)

    def attribution(self, row: Any, *, level: str = "feature", time_limit: Seconds = None) -> results.Attribution:
        """The share of all sufficient reasons that each feature is in."""
        return self.core.ask(row, level, time_limit, attribution)

    def counterfactual(
        self,
        row: Any,
        target: Any = None,
        cost: str = "l1",
        weights: Mapping[str, float] | None = None,
        immutable: Names = (),
        *,
        max_changes: int | None = None,
        limits: Mapping[str, Mapping[str, Any]] | None = None,
        region: bool = False,
        allow_protected: bool | Names = False,
        margin: float = 0.0,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Counterfactual:
        """The nearest row of another class. Derived features and their sources never change.

        Args:
            target: The class to reach. By default any other will do.
            cost: Under `"l1"` a number costs its change over its range, and a category 1. `"l2"` and `"linf"` take the
                Euclidean norm and the largest of those terms. Under `"quantile"` a number costs its shift among the
                data's percentiles, and under `"l0"` each changed feature costs 1.
            weights: By name, another cost of a unit or of a changed category.
            immutable: Features that must not change, besides the schema's.
            max_changes: How many features may change.
            limits: By name, a dict with a `direction` (`"up"` or `"down"`), `min`, `max`, `step` or list of `values`
                for the new value.
            region: Also find how far the new values may stray together.
            allow_protected: True, or the names of the protected features that may change.
            margin: The class must also hold when each changed number is off by up to this share of its range.
        """
        request = Request(target, cost, weights, immutable, max_changes, limits, region, allow_protected, margin)
        return self.core.ask(row, level, time_limit, counterfactuals, request, 1)[0]

    def counterfactuals(
        self,
        row: Any,
        count: int = 3,
        *,
        target: Any = None,
        cost: str = "l1",
        weights: Mapping[str, float] | None = None,
        immutable: Names = (),
        max_changes: int | None = None,
        limits: Mapping[str, Mapping[str, Any]] | None = None,
        region: bool = False,
        allow_protected: bool | Names = False,
        margin: float = 0.0,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> tuple[results.Counterfactual, ...]:
        """Up to `count` counterfactuals, each the nearest that does not make all the changes of an earlier one.

        If there are fewer, the last has no `row`, and says if that is proved. `target`, `cost`, `weights`, `immutable`,
        `max_changes`, `limits`, `region`, `allow_protected` and `margin` are as in `counterfactual`.
        """
        request = Request(target, cost, weights, immutable, max_changes, limits, region, allow_protected, margin)
        return self.core.ask(row, level, time_limit, counterfactuals, request, count)

    def robustness(self, row: Any, *, level: str = "feature", time_limit: Seconds = None) -> results.Robustness:
        """How far the row's numbers must move before its class flips, as a share of their ranges in the data.

        Categories and missing values stay as they are. What the schema forbids a counterfactual is no limit here.
        """
        return self.core.ask(row, level, time_limit, robustness)

    def responsibility(
        self, row: Any, kind: str = "contingency", *, level: str = "feature", time_limit: Seconds = None
    ) -> results.Responsibility:
        """Each feature's causal responsibility for the prediction.

        `kind` is `"contingency"`, `"minimal"` or `"expected"`.
        """
        require_choice("kind", kind, KINDS)
        return self.core.ask(row, level, time_limit, KINDS[kind])

    def notice(
        self,
        row: Any,
        declined: Any = None,
        *,
        target: Any = None,
        reasons: int = 4,
        advice: int = 3,
        max_changes: int | None = 3,
        immutable: Names | None = None,
        protected: Names = (),
        limits: Mapping[str, Mapping[str, Any]] | None = None,
        cost: str = "quantile",
        weights: Mapping[str, float] | None = None,
        margin: float = 0.01,
        plausible: bool = True,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Notice:
        """A letter with the decision, its principal reasons, and advice that would change it.

        `max_changes`, `limits`, `cost`, `weights` and `margin` are as in `counterfactual`.

        Args:
            declined: The class, or the classes, whose rows get a notice. By default, the schema's.
            target: The class that advice leads to. It is needed if more than one is not declined.
            reasons: At most how many principal reasons to give.
            advice: At most how many pieces of advice to give.
            immutable: What a person cannot change, besides the schema's. There is no advice until one of the two says
                so, which an empty list does too.
            protected: Features to treat as protected, besides the schema's.
            plausible: Whether advice must lie in the plausible region.
        """
        options = max_changes, immutable, protected, limits, cost, weights, margin, plausible
        return self.core.ask(row, level, time_limit, notice, NoticeRequest(declined, target, reasons, advice, *options))

    def verify(
        self,
        row: Any,
        features: Any,
        *,
        top: int | None = None,
        minimal: bool = False,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Sufficiency:
        """Whether the row's values of some features force its class.

        Args:
            features: Names, or weights, or an explanation from shap, lime or anchor-exp.
            top: Of weights or an explanation, claim so many of the largest in size.
            minimal: Also claim that none of the features can be dropped.
        """

        @over_records
        def query(context: QueryContext, deadline: Deadline) -> results.Sufficiency:
            return sufficiency(context, deadline, claimed_groups(self.core.binding, context, features, top), minimal)

        return self.core.ask(row, level, time_limit, query)

    def verify_counterfactual(
        self,
        row: Any,
        proposed: Any,
        nearest: bool = False,
        tolerance: float | None = None,
        *,
        target: Any = None,
        cost: str = "l1",
        weights: Mapping[str, float] | None = None,
        immutable: Names = (),
        max_changes: int | None = None,
        limits: Mapping[str, Mapping[str, Any]] | None = None,
        region: bool = False,
        allow_protected: bool | Names = False,
        margin: float = 0.0,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Recourse:
        """Whether a proposed row flips the class and is feasible.

        `target`, `cost`, `weights`, `immutable`, `max_changes`, `limits`, `region`, `allow_protected` and `margin` are
        as in `counterfactual`.

        Args:
            proposed: A row, or a dict of new values.
            nearest: Also claim that no counterfactual costs less.
            tolerance: How much more than the nearest it may cost: by default 0.01, and proportionally less under small
                `weights`.
        """
        request = Request(target, cost, weights, immutable, max_changes, limits, region, allow_protected, margin)
        return self.core.ask(row, level, time_limit, recourse, proposed, request, nearest, tolerance)

    def verify_irrelevant(
        self, row: Any, feature: str, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.Irrelevance:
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
        time_limit: Seconds = None,
    ) -> results.Score:
        """Whether a feature's responsibility, of this `kind`, is within `tolerance` of `score`."""
        require_choice("kind", kind, KINDS)
        return self.core.ask(row, level, time_limit, scored, KINDS[kind], feature, score, tolerance)

    def verify_rule(
        self, rule: Any, target: Any = None, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.Implication:
        """Whether every row that meets a rule has a class.

        Args:
            rule: A condition as text, an Anchor, or one of a DMN table's `claims`.
            target: The class. An Anchor and a table's claim have their own.
        """

        def query(context: QueryContext, deadline: Deadline) -> results.Implication:
            if isinstance(rule, TableRule):
                return table_rule(context, deadline, rule if target is None else rule._replace(target=target))
            claimed = anchor_rule(context, rule, target) if library_of(rule) == "anchor" else (conjuncts(rule), target)
            return implication(context, deadline, *claimed)

        return self.core.ask(NO_ROW, level, time_limit, query)

    def fairness(
        self,
        protected: Names | None = None,
        where: str | None = None,
        *,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Fairness:
        """Whether no two rows that differ only in protected features get different classes.

        Args:
            protected: Features, attributes, entities or other columns of the data. By default, the schema's.
            where: A condition that both rows must meet.
        """
        return self.core.ask(NO_ROW, level, time_limit, fairness, self.core.population, protected, where)

    def group_fairness(
        self,
        protected: Names | None = None,
        labels: Any = None,
        *,
        target: Any = None,
        where: str | None = None,
        min_ratio: float | None = None,
        max_gap: float | None = None,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.GroupFairness:
        """How often each group of the data gets a class, counted, with intervals.

        Args:
            protected: Columns of the data, whether or not the model reads them. Several make a group of each
                combination. By default, the schema's.
            labels: The true classes, for error rates: a column of the data, or a class for each of its rows.
            target: The class to count. By default the one that is not declined, or a binary model's second.
            where: A condition on the rows that are counted.
            min_ratio: Claim that the impact ratio is at least this.
            max_gap: Claim that no gap in error rates is above this.
        """
        options = protected, labels, target, where, min_ratio, max_gap
        return self.core.ask(NO_ROW, level, time_limit, group_fairness, self.core.population, *options)

    def proxies(
        self,
        protected: Names | None = None,
        *,
        max_auc: float | None = None,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Proxies:
        """The features, and pairs of them, that reveal a protected column, and the decisions that each can flip.

        Args:
            protected: As in `group_fairness`.
            max_auc: Claim that none reveals it with an AUC above this.
        """
        return self.core.ask(NO_ROW, level, time_limit, proxies, self.core.population, protected, max_auc)

    def decision_fairness(
        self, row: Any, protected: Names | None = None, *, level: str = "feature", time_limit: Seconds = None
    ) -> results.DecisionFairness:
        """Whether every, some or no sufficient reason uses a protected feature. It holds unless every one does.

        `protected` is as in `fairness`.
        """
        return self.core.ask(row, level, time_limit, decision_fairness, self.core.population, protected)

    def monotonicity(
        self,
        feature: str,
        direction: str = "up",
        target: Any = None,
        where: str | None = None,
        *,
        time_limit: Seconds = None,
    ) -> results.Monotonicity:
        """Whether moving a feature alone never loses a class.

        Args:
            direction: `"up"` or `"down"`.
            target: The class that must not be lost. By default, a binary model's second class.
            where: A condition that the row must meet before and after the move.
        """
        return self.core.ask(NO_ROW, "feature", time_limit, monotonicity, feature, direction, target, where)

    def compare(
        self,
        other: Any,
        where: str | None = None,
        *,
        threshold: float | None = None,
        classes: Mapping[Any, Any] | None = None,
        ignore_ties: bool = False,
        max_rules: int = 5,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Comparison:
        """Whether another model gives every row the same class, and where it does not. The data must suit both.

        Args:
            other: A fitted model, or the path of its file, which is cut by this one's threshold or bands. Or an
                `Explainer`, which brings its own, or a `Surrogate`.
            where: A condition that the rows meet.
            threshold: Another threshold for the other model.
            classes: If the other model names its classes otherwise, this one's name for each of them.
            ignore_ties: Leave out the rows on which both are within rounding of a tie, as suits an exported copy.
            max_rules: Give at most so many regions of disagreement. They take most of the time.
        """
        arguments = self.core.binding, self._rival(other, threshold, classes), where, max_rules, bool(ignore_ties)
        return self.core.ask(NO_ROW, level, time_limit, comparison, *arguments)

    def _rival(self, other: Any, threshold: float | None, classes: Mapping[Any, Any] | None) -> Rival:
        own = other.core.binding if isinstance(other, Explainer) else None
        other = own.source if own else load_model(other) if isinstance(other, str | PathLike) else other
        if threshold is not None:
            other = Source(other.model if isinstance(other, Source) else other, threshold)
        source = other if isinstance(other, Source) else Source(other, *self._cuts)
        formulas = own.mapping.formulas if own else None
        return Rival(source, own and own.reference.table, bool(own and own.stand_in), classes, formulas=formulas)

    @property
    def _cuts(self) -> tuple[float | None, Mapping[Any, float | None] | None]:
        return self.threshold, self.bands

    def score_range(
        self, where: str | None = None, target: Any = None, *, time_limit: Seconds = None
    ) -> results.ScoreRange:
        """The least and the greatest score: a probability, a regressor's prediction, or whatever bands cut.

        Args:
            where: A condition that the rows meet.
            target: The class whose probability it is. By default, a binary model's second class.
        """
        return self.core.ask(NO_ROW, "feature", time_limit, score_range, self.core.binding, where, target)

    def verify_score(
        self,
        at_least: float | None = None,
        at_most: float | None = None,
        where: str | None = None,
        target: Any = None,
        *,
        time_limit: Seconds = None,
    ) -> results.ScoreClaim:
        """Whether every row scores `at_least` and `at_most` so much. `where` and `target` are as in `score_range`."""
        arguments = self.core.binding, at_least, at_most, where, target
        return self.core.ask(NO_ROW, "feature", time_limit, score_claim, *arguments)

    def sensitivity(
        self,
        features: Names,
        where: str | None = None,
        target: Any = None,
        *,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.Sensitivity:
        """The most that changing only some features can move the score. `target` is as in `score_range`.

        Args:
            features: Features, attributes or entities.
            where: A condition that both rows must meet.
        """
        return self.core.ask(NO_ROW, level, time_limit, sensitivity, self.core.binding, features, where, target)

    def verify_sensitivity(
        self,
        features: Names,
        at_most: float,
        where: str | None = None,
        target: Any = None,
        *,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> results.SensitivityClaim:
        """Whether changing only some `features` moves the score by `at_most` so much.

        `where` and `target` are as in `sensitivity`. A verdict is often far quicker than the gap itself.
        """
        arguments = self.core.binding, features, at_most, where, target
        return self.core.ask(NO_ROW, level, time_limit, sensitivity_claim, *arguments)

    def batch(self, rows: Any, query: str = "abductive", n_jobs: int | None = 1, **options: Any) -> list[Any]:
        """The result of a query for each row, in order, as single calls give them. The time limit is for each row.

        Args:
            query: The name of a method that asks about one row.
            n_jobs: Worker processes, counted as joblib does. They are started only if that saves some seconds.
            options: That method's other arguments, by name.
        """
        return batch(self, rows, query, n_jobs, options)

    def summary(self, rows: Any, *, level: str = "feature", time_limit: Seconds = None) -> results.Summary:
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
        time_limit: Seconds = None,
    ) -> RuleSet:
        """A few proved rules that cover most of some rows, by default the data's. `time_limit` is for each rule.

        Args:
            coverage: Stop at this share of the rows.
            max_rules: Stop at this many rules.
            complete: Cover the whole domain, whatever `coverage` says.
            held_out: Other rows to measure coverage on, or a share of the rows to set aside.
            total_time: Seconds in all. After that, the rules so far are returned.
        """
        budget = Budget(coverage, max_rules, complete, seconds_of(total_time, "total_time"))
        return self.core.ask(NO_ROW, level, time_limit, rule_set, self.core.binding, rows, held_out, budget)

    def audit(
        self,
        rows: Any,
        n_jobs: int | None = None,
        *,
        out: str | PathLike[str] | None = None,
        queries: Names = ("abductive", "counterfactual", "responsibility"),
        level: str = "feature",
        score_levels: Names | None = None,
        counterfactual: Mapping[str, Any] | None = None,
        notice: Mapping[str, Any] | None = None,
        protected: Names | None = None,
        claims: str | PathLike[str] | None = None,
        decisions: Any = None,
        certificates: bool = False,
        by: Names | None = None,
        key: str | None = None,
        sources: Mapping[str, str] | None = None,
        scheduler: str | None = None,
        time_limit: Seconds = None,
        progress: bool | None = None,
    ) -> "Audit":
        """Explain every row, and sum the answers up. `time_limit` is for each answer.

        Args:
            n_jobs: Worker processes, counted as joblib does. By default, one for each core.
            out: A folder in which the audit is stored and reported, and from which it resumes.
            queries: What to ask of each row. `"robustness"` can be added, and `"notice"` for the declined rows.
            score_levels: Further levels to solve responsibility at. By default, all of the schema's.
            counterfactual: A dict with any options of `counterfactual`.
            notice: A dict with any options of `notice`.
            protected: The names to verify fairness for. By default, the schema's.
            claims: The path of a claims file.
            decisions: The recorded decisions on these rows. By default, the Explainer's.
            certificates: Save a certificate for each row and each verdict.
            by: Columns that group the rows. By default, the protected features.
            key: The column that names rows.
            sources: What the report names as audited, as in `{"Model": "scorecard 3.1", "Rows": "march.csv"}`.
            scheduler: The address of a Dask cluster to work on.
            progress: Whether to show a progress bar. By default it shows on a terminal.
        """
        asked = SimpleNamespace(**locals())
        from xlogic.audit.run import audit  # Its libraries would slow down every other command.

        return audit(self, asked)

    def diagram(self, shading: Any = None) -> Diagram:
        """The schema over the model's features.

        Args:
            shading: `"importances"`, `"missing"`, or weights: a dict or Series by feature, or an array with one for
                each column that the estimator is given.
        """
        layer = Layer() if shading is None else shading_layer(self.core.binding, shading)
        return captioned(self.core.context(NO_ROW, "feature").subject, layer)

    def encode(
        self,
        row: Any,
        format: str = "dimacs",
        features: Names | None = None,
        *,
        network: str | PathLike[str] | None = None,
        level: str = "feature",
        time_limit: Seconds = None,
    ) -> str:
        """A formula that is unsatisfiable exactly when some features suffice.

        Args:
            format: `"dimacs"`, `"smtlib"` or, for a neural network, `"vnnlib"`. `"wcnf"` and `"opb"` also have an
                objective, whose optimum is the fewest changes that give another class.
            features: Those to fix at the row's values. By default a sufficient reason, or none under an objective.
            network: With `"vnnlib"`, the path at which to write the ONNX graph that the property is about.
        """
        require_choice("format", format, FORMATS)
        return self.core.ask(row, level, time_limit, formula, format, features, network)


def _as_plausible(given: Any) -> float | PlausibleRegion | None:
    if isinstance(given, str | PathLike):
        return load_region(Path(given))
    return given if isinstance(given, PlausibleRegion | None) else require_share(given)


def as_schema(given: Any) -> Schema:
    if given is None or isinstance(given, Mapping):
        return Schema.from_dict(dict(given)) if given else Schema()
    if not isinstance(given, Schema | str | PathLike):
        raise SchemaError(f"schema is a {type(given).__name__}; give a Schema, a dict or a path")
    return given if isinstance(given, Schema) else Schema.load(given)

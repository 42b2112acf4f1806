"""The chart of each result. Its title is the heading of the result's text, so it says what is proved."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import pandas as pd

from xlogic import results
from xlogic.errors import QueryError
from xlogic.presentation.text import told, whose
from xlogic.render.plots import Strip, bars, intervals, strips
from xlogic.render.values import counted, joined, shown
from xlogic.results.base import Changed
from xlogic.results.groups import title
from xlogic.results.subject import Subject

MOST_LINES = 20  # A chart of scores shows only so many of the strongest, and its title says so.


@singledispatch
def plot(result: Any, ax: Any) -> Any:
    raise NotImplementedError


def strongest(ax: Any, low: pd.DataFrame, high: pd.DataFrame, heading: str, measure: str) -> Any:
    """Bars for the first lines of tables that are sorted already."""
    cut = f"; the strongest {MOST_LINES} of {len(low):,}" if len(low) > MOST_LINES else ""
    return bars(ax, low[:MOST_LINES], high[:MOST_LINES], heading + cut, measure)


def _heading(result: results.Answer) -> str:
    return told(result)[0].removesuffix(":")


def _scores(ax: Any, low: pd.Series, high: pd.Series, heading: str, measure: str) -> Any:
    order = low.sort_values(ascending=False, kind="stable").index
    return strongest(ax, low[order].to_frame(measure), high[order].to_frame(measure), heading, measure)


@plot.register
def _responsibility(result: results.Responsibility, ax: Any) -> Any:
    return _scores(ax, result.scores, result.upper, _heading(result), "responsibility")


@plot.register
def _explanation(result: results.Explanation, ax: Any) -> Any:
    causes = result.responsibility
    ranked = causes.scores[list(result.ranking or causes.causes)]
    return _scores(ax, ranked, causes.upper, _heading(causes), "responsibility")


@plot.register
def _attribution(result: results.Attribution, ax: Any) -> Any:
    return _scores(ax, result.scores, result.scores, _heading(result), "share of the sufficient reasons")


@plot.register
def _summary(summary: results.Summary, ax: Any) -> Any:
    means, heading = summary.means, f"Means over {counted(summary.count, 'row')}{whose(summary)}"
    return _scores(ax, means["responsibility"], means["responsibility_upper"], heading, "mean responsibility")


@plot.register
def _reason(reason: results.Abductive | results.CountedReason, ax: Any) -> Any:
    _require_features(reason)
    some = [_strip(reason.subject, one.feature, str(one), allowed=one.holds) for one in reason.conditions]
    return strips(
        ax, some, _heading(reason), "Each strip is the data. Blue meets the condition, and the dot is this row."
    )


@plot.register
def _moves(found: Changed, ax: Any) -> Any:
    _require_features(found)
    subject, changes = found.subject, found.changes
    moved = subject.row.values if found.point is None else found.point
    some = [
        _strip(subject, name, f"{name}: {shown(old)} → {shown(new)}", moved[subject.layout.index[name]])
        for name, (old, new) in changes.items()
    ]
    return strips(ax, some, _heading(found), "Each strip is the data. The dot is this row, and the arrow its change.")


def _require_features(result: results.Result) -> None:
    if result.subject.records:
        raise QueryError("records have no distribution to plot; plot their responsibility, or draw the diagram")


def _strip(
    subject: Subject, name: str, label: str, new: float | None = None, allowed: Callable[[Any], bool] | None = None
) -> Strip:
    if subject.certifier is None:
        raise QueryError("a result that was pickled has lost its data; ask for it again to plot it")
    v = subject.layout.index[name]
    column = subject.certifier.binding.reference.rows[:, v]
    return Strip(label, column, subject.layout.features[v].levels, subject.row.values[v], new, allowed)


@plot.register
def _group_fairness(found: results.GroupFairness, ax: Any) -> Any:
    table = found.table[["rate", "low", "high"]].set_axis(list(map(title, found.table.index))).dropna()
    heading = f"By {joined(found.protected, ' and ')}, counted on the data, with 95% intervals"
    return intervals(ax, table, heading, f"share predicted {shown(found.target)}")


@plot.register
def _proxies(found: results.Proxies, ax: Any) -> Any:
    heading = f"The strongest proxies for {joined(found.protected, ' and ')}, estimated, with 95% intervals"
    return intervals(ax, found.table[["auc", "low", "high"]][:MOST_LINES], heading, "AUC: at 0.5 nothing is revealed")

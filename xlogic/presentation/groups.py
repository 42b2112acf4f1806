"""The text of group rates and proxies. It says that they are counted or estimated, and never calls them proved."""

import math

import pandas as pd

from xlogic.presentation.tables import Text, frame_lines, indented
from xlogic.presentation.text import OUTCOMES, lines, present, text, told, whose
from xlogic.render.values import counted, joined, rounded_down, shown
from xlogic.results import GroupFairness, Proxies
from xlogic.results.groups import OnData, title

ERRORS = {"false_positive_rate": "False positives", "false_negative_rate": "False negatives"}
MOST_PROXIES = 10  # The text lists only the strongest. The table has them all.


@text.register
def _on_data(result: OnData) -> str:
    """The domain's assumptions are left out, since no statement here is about the domain."""
    return Text(told(result))


def rates_in_short(found: GroupFairness) -> str:
    """The sentence that stands beside a verdict."""
    rates, names = found.rates.dropna(), joined(found.protected)
    if len(rates) < 2:
        return f"The data has too few rows in the groups of {names} to compare their rates."
    each = joined(f"{_percent(rate)} for {title(group)}" for group, rate in rates.sort_values().items())
    left_out = f" Too few to count: {joined(found.too_small)}." if found.too_small else ""
    return (
        f"{_counted_on(found)}, the rate of {shown(found.target)} by {names} is {each}: "
        f"an impact ratio of {rounded_down(found.impact_ratio)}.{left_out}"
    )


@lines.register
def _group_fairness(found: GroupFairness) -> list[str]:
    table, names = found.table, joined(found.protected, " and ")
    columns = {"Rows": table["rows"].map("{:,}".format), f"Predicted {shown(found.target)}": _rates(table, "rate", "")}
    columns |= {ERRORS[kind]: _rates(table, kind, f"{kind}_") for kind in found.gaps}
    limits = present(
        found.min_ratio is not None and f"the impact ratio by {names} is at least {found.min_ratio:g}",
        found.max_gap is not None and f"error rates differ by {names} by at most {100 * found.max_gap:g} points",
    )
    ratio, low, high = map(rounded_down, (found.impact_ratio, *found.intervals["impact_ratio"]))
    details = [
        *frame_lines(pd.DataFrame(columns).set_axis(list(map(title, table.index)))),
        f"Impact ratio, the least rate over the greatest: {ratio} ({low} to {high}).",
        *(
            f"Gap in {ERRORS[kind].lower()}: {_points(gap, *found.intervals[kind])}."
            for kind, gap in found.gaps.items()
        ),
        *_too_small(found),
        *present(found.left_out and f"Left out, with no group or no prediction: {counted(found.left_out, 'row')}."),
    ]
    heading = f"{_counted_on(found)}, by {names}, with 95% intervals:"
    return [*_verdict(found, limits), heading, *map(indented, details)]


@lines.register
def _proxies(found: Proxies) -> list[str]:
    table, names = found.table[:MOST_PROXIES], joined(found.protected, " and ")
    flips = [name for name in table if name.startswith("flips: ")]
    columns = {"AUC": [f"{one.auc:.2f} ({one.low:.2f} to {one.high:.2f})" for one in table.itertuples()]}
    columns |= {"Reveals": list(table["group"])} if len(flips) > 2 else {}
    columns |= {name.replace("flips:", "Flips", 1): [_percent(one, "no time") for one in table[name]] for name in flips}
    limit = found.max_auc is not None and f"no feature or pair reveals {names} with an AUC above {found.max_auc:g}"
    details = present(
        len(found.table) > len(table) and f"And {len(found.table) - len(table):,} weaker ones, in the table.",
        not math.isnan(found.together) and f"All the features together reveal it with an AUC of {found.together:.2f}.",
        "AUC is estimated on held-out rows, with 95% intervals: at 0.5 nothing is revealed, and at 1 everything.",
        f"Flips is the counted share of a group's decisions that changing it alone can flip{whose(found)}.",
        *_too_small(found),
    )
    heading = f"Proxies for {names}, strongest first, on {counted(found.rows, 'row')} of the data:"
    return [
        *_verdict(found, present(limit)),
        heading,
        *map(indented, [*frame_lines(pd.DataFrame(columns, table.index)), *details]),
    ]


def _verdict(found: OnData, limits: list[str]) -> list[str]:
    return present(limits and f"{OUTCOMES[found.holds]} on the data: the claim that {joined(limits, ', and that ')}.")


def _counted_on(found: GroupFairness) -> str:
    rows = "the data" if found.proved else "the data's first rows, as time ran out"
    return f"Counted on {rows}{f' where {found.where}' if found.where else ''}"


def _too_small(found: OnData) -> list[str]:
    groups = joined(f"{name} ({counted(size, 'row')})" for name, size in found.too_small.items())
    return present(groups and f"Too small to measure, and so left out: {groups}.")


def _rates(table: pd.DataFrame, name: str, prefix: str) -> list[str]:
    each = table[[name, f"{prefix}low", f"{prefix}high"]].to_numpy()
    return [
        "too few rows" if math.isnan(rate) else f"{_percent(rate)} ({_percent(low)} to {_percent(high)})"
        for rate, low, high in each
    ]


def _percent(share: float, otherwise: str = "") -> str:
    return otherwise if math.isnan(share) else f"{share:.1%}"


def _points(gap: float, low: float, high: float) -> str:
    if math.isnan(gap):
        return "unknown, since too few rows have that true class"
    return f"{100 * gap:.1f} points ({100 * low:.1f} to {100 * high:.1f})"

"""Charts on matplotlib's axes. Users' text is never read as mathematics."""

from collections.abc import Callable, Mapping, Sequence
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Floats
from xlogic.errors import require
from xlogic.render.values import printable, shown

BLUE, GREY, ACCENT = "#2166ac", "#d3d8de", "#c2185b"
BINS = 30
LABEL_WIDTH = 44  # In characters. A longer label is wrapped.
NAMED_SHARE = 0.1  # A level's part of a strip has room for its name only from this share on.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def lines_on(ax: Any, labels: Sequence[str], title: str, height: float) -> Any:
    """Axes with a labelled line for each thing, the first at the top. New ones give each line so many inches."""
    if ax is None:
        size = 8, 1.4 + height * max(len(labels), 1)
        ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]
    ax.set_yticks(range(len(labels)), [fill(printable(label), LABEL_WIDTH) for label in labels], **PLAIN)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.set_title(fill(printable(title), 70), loc="left", fontsize="medium", **PLAIN)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    return ax


def bars(ax: Any, low: pd.DataFrame, high: pd.DataFrame, title: str, measure: str) -> Any:
    """A bar for each line and column, solid up to its lower bound and pale from there to its upper one."""
    count = low.shape[1]
    ax, handles = lines_on(ax, list(map(str, low.index)), title, 0.16 + 0.12 * count), []
    for k in range(count):
        colour, places = BLUE if count == 1 else f"C{k}", np.arange(len(low)) + 0.8 * ((k + 0.5) / count - 0.5)
        handles.append(ax.barh(places, low.iloc[:, k], 0.8 / count, color=colour))
        ax.barh(places, high.iloc[:, k] - low.iloc[:, k], 0.8 / count, left=low.iloc[:, k], color=colour, alpha=0.3)
    if count > 1:
        for label in ax.legend(handles, [printable(str(name)) for name in low], frameon=False).get_texts():
            label.set(**PLAIN)
    ax.set_xlim(0, 1)
    ax.set_xlabel(measure + ("" if low.equals(high) else " (pale: up to the upper bound)"), **PLAIN)
    return ax


def intervals(ax: Any, table: pd.DataFrame, title: str, measure: str) -> Any:
    """A dot for each line's first figure, on a stroke from its second to its third."""
    ax, (middle, low, high) = lines_on(ax, list(map(str, table.index)), title, 0.3), table.to_numpy(float).T
    ax.hlines(range(len(table)), low, high, color=BLUE)
    ax.plot(middle, range(len(table)), "o", color=BLUE, clip_on=False)
    ax.set_xlim(0, 1)
    ax.set_xlabel(measure, **PLAIN)
    return ax


class Strip(NamedTuple):
    """One feature's distribution in the data, with a value marked, and either the values allowed or a new one."""

    label: str
    column: Floats  # The data's values, with each level as its index.
    levels: Sequence[Any] | None
    value: float
    new: float | None = None
    allowed: Callable[[Any], bool] | None = None


def strips(ax: Any, some: Sequence[Strip], title: str, key: str) -> Any:
    """Each strip spans its own feature's values, so the axis has no scale."""
    ax = lines_on(ax, [strip.label for strip in some], title, 0.65)
    for y, strip in enumerate(some):
        place = (_histogram if strip.levels is None else _shares)(ax, y, strip)
        ax.plot(start := place(strip.value), y + 0.2, "o", color=ACCENT, clip_on=False, zorder=3)
        if strip.new is not None and not np.isnan([start, end := place(strip.new)]).any():
            arrow = {"arrowstyle": "-|>", "color": ACCENT, "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", (end, y + 0.2), (start, y + 0.2), arrowprops=arrow)
    ax.set(xlim=(-0.01, 1.01), xticks=[])
    ax.spines["bottom"].set_visible(False)
    ax.set_xlabel(key, fontsize="small")
    return ax


def _histogram(ax: Any, y: int, strip: Strip) -> Callable[[float], float]:
    """Returns where a value lies on the strip. What is allowed is coloured to its exact ends, not to a bin's."""
    known = strip.column[np.isfinite(strip.column)]
    counts, edges = np.histogram(known, BINS, _span(np.append(known, [strip.value, strip.new or strip.value])))
    low, high = edges[0], edges[-1]
    fine = np.linspace(low, high, 20 * BINS + 1)
    tops = y + 0.18 - 0.55 * np.repeat(counts, 20) / max(counts.max(), 1)
    across, middles = np.linspace(0, 1, len(fine)), (fine[1:] + fine[:-1]) / 2
    ax.stairs(tops, across, baseline=y + 0.2, fill=True, color=GREY)
    if strip.allowed:
        ax.stairs(
            np.where(list(map(strip.allowed, middles)), tops, y + 0.2), across, baseline=y + 0.2, fill=True, color=BLUE
        )
    for x, end, side in (0, low, "left"), (1, high, "right"):
        ax.text(x, y + 0.28, f"{end:.6g}", ha=side, va="top", fontsize="x-small")
    return lambda value: (value - low) / (high - low)


def _span(values: Floats) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (finite.min(), finite.max()) if len(finite) else (0, 1)


def _shares(ax: Any, y: int, strip: Strip) -> Callable[[float], float]:
    """The same for a category. Each level is as wide as its share, but never so thin that it cannot be pointed at."""
    levels = strip.levels or ()
    counts = np.bincount(strip.column[strip.column >= 0].astype(int), minlength=len(levels))
    widths = np.maximum(counts, counts.sum() / 100 + 1e-9)
    widths = widths / widths.sum()
    middles: Mapping[float, float] = dict(enumerate(np.cumsum(widths) - widths / 2))
    for level, width, middle in zip(levels, widths, middles.values(), strict=True):
        is_allowed = bool(strip.allowed and strip.allowed(level))
        ax.barh(y - 0.05, width, 0.5, left=middle - width / 2, color=BLUE if is_allowed else GREY, edgecolor="white")
        if width >= NAMED_SHARE:
            name, room, ink = printable(shown(level)), int(70 * width), "white" if is_allowed else "black"
            name = name if len(name) <= room else f"{name[: room - 1]}…"
            ax.text(middle, y - 0.08, name, ha="center", va="center", fontsize="x-small", color=ink, **PLAIN)
    return lambda code: middles.get(code, np.nan)

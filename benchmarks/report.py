"""The saved timings as one table and one cactus plot."""

import json
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.cases import LIMIT, Run, print_header, print_row

Record = dict[str, Any]  # As `race.record` writes it.
OURS = ("xlogic", "sat", "smt")
TUNED = "tuned CP-SAT"
COLOURS = {TUNED: "#e69f00", "xlogic": "#0072b2", "sat": "#0072b2", "smt": "#56b4e9", "oceanpy": "#e69f00"}


class Line(NamedTuple):
    title: str
    peer: str  # What a ratio is taken against.
    work: str
    tool: str = "xlogic"
    model: str = ""


LINES = (
    Line("One sufficient reason", "Veritas", "abductive"),
    Line("Smallest reason", "the same loop over Veritas", "smallest"),
    Line("First 1,000 reasons", "the same loop over Veritas", "first"),
    Line("Nearest counterfactual", "the faster of treecf and oceanpy", "counterfactual"),
    Line("Nearest counterfactual, forests", "", "counterfactual", model="Forest 100x6"),
    Line("Responsibility", "CP-SAT", "responsibility"),
    Line("Fairness", "CP-SAT", "fairness"),
    Line("One reason, default forests", "", "large", model="Forest default"),
    Line("One reason, 1,000 boosted trees", "", "large", model="XGBoost 1000x6"),
    Line("One reason, `sat`", "CP-SAT", "engines", "sat"),
    Line("One reason, `smt`", "CP-SAT", "engines", "smt"),
    Line("One reason, trees and linear models", "`predict`", "simple"),
    Line("Warm `xlogic explain`, less solving", "a script that predicts", "command"),
)
PANELS = {
    "abductive": "One sufficient reason",
    "smallest": "Smallest reason",
    "first": "First 1,000 reasons",
    "counterfactual": "Nearest counterfactual",
    "responsibility": "Responsibility",
    "engines": "One reason, other engines",
}


def main(run: Run) -> None:
    records = [json.loads(text) for path in run.results.glob("*.jsonl") for text in path.read_text().splitlines()]
    print_header("Work", "Against", "Result", "Cases", "Proved rows")
    for line in LINES:
        if some := [one for one in records if one["work"] == line.work and one["case"].endswith(line.model)]:
            print_row(line.title, line.peer, *(_share(some) if line.model else _speed(some, line)), _proved(some, line))
    _memory(records)
    _cactus(records, run.results / "cactus.svg")
    print(f"\n{sum(one['agreed'] for one in records):,} answers were cross-checked and agree.")
    if wrong := [f"{one['work']} ({one['case']})" for one in records if one["disagreed"]]:
        raise SystemExit(f"Answers disagree in: {'; '.join(wrong)}")


def _peers(record: Record) -> list[str]:
    return [tool for tool in record["times"] if tool not in OURS]


def _ratios(records: list[Record], tool: str, *, tuned: bool) -> np.ndarray:
    chosen = [(one, [peer for peer in _peers(one) if (peer == TUNED) == tuned]) for one in records]
    return np.array([_ratio(one, tool, peers) for one, peers in chosen if peers])


def _ratio(record: Record, tool: str, peers: list[str]) -> float:
    """The faster peer's median over ours, on the rows that both tried. It is 0 if only the peer finishes."""
    own = record["times"][tool]
    pairs = [list(zip(own, record["times"][peer], strict=False)) for peer in peers]
    medians = [(median(b for _, b in some), median(a for a, _ in some)) for some in pairs]
    return min((theirs / ours for theirs, ours in medians if theirs < np.inf), default=np.nan)


def _speed(records: list[Record], line: Line) -> tuple[str, str]:
    ratios = _ratios(records, line.tool, tuned=False)
    both, lost = ratios[ratios > 0], (ratios == 0).sum()
    notes = [f"{_times(geometric_mean(both))}, at least {_times(both.min())}" if len(both) else "no ratio"]
    notes += [f"only the peer finishes {lost}"] * bool(lost)
    if ((tuned := _ratios(records, line.tool, tuned=True)) > 0).any():
        notes.append(f"{_times(geometric_mean(tuned[tuned > 0]))} {TUNED} on {(tuned > 0).sum()}")
    if line.work == "abductive":
        pairs = [pair for one in records for pair in zip(*one["answers"].values(), strict=False) if None not in pair]
        notes.append("{:.1f} features against {:.1f}".format(*(mean(map(len, x)) for x in zip(*pairs, strict=True))))
    return "; ".join(notes), f"{len(both)} of {len(ratios)}"


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x"


def _share(records: list[Record]) -> tuple[str, int]:
    return f"{np.isfinite([time for one in records for time in one['times']['xlogic']]).mean():.0%}", len(records)


def _proved(records: list[Record], line: Line) -> str:
    tools = dict.fromkeys([line.tool, *(peer for one in records for peer in _peers(one))])
    times = {tool: [time for one in records for time in one["times"].get(tool, ())] for tool in tools}
    counts = [f"{tool} {np.isfinite(some).sum()}/{len(some)}" for tool, some in times.items()]
    return ", ".join(counts[: 1 if line.work in ("simple", "command") else None])


def _memory(records: list[Record]) -> None:
    for one in (record for record in records if record["work"] == "memory"):
        peak = max(record["peak_mb"] for record in records)
        reached = f"peak {peak:,.0f} MB; {one['grown_mb']:+.1f} MB over {one['queries']:,} queries"
        print_row("Memory", "", reached, "all", f"xlogic {one['proved']}/{one['queries']}")


def _cactus(records: list[Record], path: Path) -> None:
    figure = Figure((10, 5.6), layout="constrained")
    for axes, (work, title) in zip(figure.subplots(2, 3, sharey=True).flat, PANELS.items(), strict=True):
        curves: dict[str, list[float]] = {}
        for record in (one for one in records if one["work"] == work and _peers(one)):
            for tool, times in record["times"].items():  # Only the rows that every tool tried.
                curves.setdefault(tool, []).extend(times[: min(map(len, record["times"].values()))])
        for tool, times in curves.items():
            finished = np.sort(times)[: np.isfinite(times).sum()]
            axes.plot(np.arange(len(finished)) + 1, finished, label=tool, color=COLOURS.get(tool, "#d55e00"))
        rows = max(map(len, curves.values()), default=1)
        axes.set(title=title, yscale="log", xlim=(0, rows), xlabel=f"Rows proved, of {rows}")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(alpha=0.3)
        if curves:
            axes.legend(loc="lower right")
    figure.axes[0].set_ylim(top=LIMIT)
    figure.supylabel("Seconds a row", fontsize="medium")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cactus"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})

"""What the text of every result shares: its heading, its assumptions, and whom the proof is about."""

import math
from collections.abc import Iterable, Mapping
from functools import singledispatch
from typing import Any

from xlogic.presentation.tables import Text, frame_lines, indented
from xlogic.render.values import assumed, counted, joined, shortened, shown
from xlogic.results import Answer, Change, Result, Summary, SurrogateCheck
from xlogic.results.base import Solved
from xlogic.results.subject import Changes, Subject
from xlogic.results.summary import MEASURES
from xlogic.schema.aggregates import Tie

OUTCOMES = {True: "Holds", False: "Refuted", None: "Undecided"}
MOST_ASSUMED = 3  # A short text lists only so many ranges and constraints, which can run to hundreds.


@singledispatch
def lines(answer: Any) -> list[str]:
    """An answer in plain English, without its heading and its assumptions. Each kind registers its own."""
    raise NotImplementedError


@singledispatch
def record_lines(answer: Any) -> list[str]:
    """The same at the record level. An answer that only lists names reads as it does at any other."""
    return lines(answer)


def told(answer: Answer) -> list[str]:
    """Those lines, and what an opaque model makes of them."""
    if answer.subject.records:
        return record_lines(answer)
    return lines(answer) + (findings(answer.surrogate) if answer.surrogate else [])


@singledispatch
def text(result: Any, *others: Answer) -> str:
    """A result, and any others about the same row, between the heading and the assumptions."""
    if isinstance(result, Summary):
        return Text([*_summary(result), "", *assumed(assumptions(result.subject))])
    return framed(result, map(told, (result, *others)), assumptions(result.subject))


def framed(result: Answer, paragraphs: Iterable[list[str]], given: list[str]) -> str:
    """Paragraphs between a result's heading and some assumptions."""
    agreed = f", by both the {result.surrogate.opaque} and its surrogate" if result.surrogate else ""
    heading = [f"Prediction: {shown(result.prediction)}{agreed}", ""] if isinstance(result, Result) else []
    body = [line for paragraph in paragraphs for line in (*paragraph, "")]
    return Text([*heading, *body, *assumed(given)])


def _summary(summary: Summary) -> list[str]:
    means = summary.means[list(MEASURES)] if summary.settled else summary.means
    table = means.sort_values("responsibility", ascending=False).map("{:.3f}".format)
    extent = f"proved{whose(summary)}" if summary.settled else "bounds; not all is proved"
    left_out = [f"Rows left out, where the two models disagree: {summary.left_out:,}."] if summary.surrogate else []
    return [*left_out, f"Means over {counted(summary.count, 'row')} ({extent}):", *frame_lines(table)]


def findings(check: SurrogateCheck) -> list[str]:
    """How an answer fared on the opaque model."""
    found = [
        f"{words}: {joined(names)}"
        for passed, words in ((True, "confirmed"), (False, "NOT confirmed"))
        if (names := [name for name, outcome in check.replayed.items() if outcome == passed])
    ]
    if (test := check.perturbation) and test.samples:
        bound = f"at most {math.ceil(1000 * test.upper) / 10}%, with {100 * test.confidence:g}% confidence"
        found.append(f"it fails {test.failures:,} of {test.samples:,} tests made from held-out rows ({bound})")
    elif test:
        found.append("no held-out row could be used to test it")
    if check.alternative:
        found.append(f"this works instead: {changed(check.alternative.changes)}")
    return [f"  On the {check.opaque}, {finding}." for finding in found]


def remarks(subject: Subject) -> list[str]:
    """What a reader must know beyond the domain, such as where the schema and the model do not cover each other."""
    mapping, partly = subject.mapping, "what is counted on the data is counted on its first {:,} rows, of {:,}"
    unmapped = joined(mapping.unmapped)
    return present(
        subject.counted_on and partly.format(*subject.counted_on),
        subject.stand_in,
        subject.threshold is not None and f"the model decides at the threshold {subject.threshold}",
        subject.bands and f"the classes are bands of the model's score: {subject.bands}",
        mapping.schema.entities and unmapped and f"unmapped, so each a group of its own: {unmapped}",
        *(f"not assumed, as the model lacks a column: {rule.label}" for rule in mapping.ignored_constraints),
    )


def assumptions(subject: Subject) -> list[str]:
    """Ties are many, and follow from what an aggregate is, so one line stands for them all."""
    ties = {one.label: one.from_tables for one in subject.domain.constraints if isinstance(one, Tie)}
    agree = f"the aggregates agree with each other, by {counted(len(ties), 'tie')} that .domain or --json lists"
    seen = "records have only the signs, levels and missing values that their tables show"
    others = (line for line in subject.domain.assumptions if line not in ties)
    return [*others, *present(ties and agree, any(ties.values()) and seen), *remarks(subject)]


def folded_assumptions(subject: Subject, where: str) -> list[str]:
    """The same with one line for all ranges and constraints, if they are many. `where` says what lists them."""
    ranges, constraints = subject.domain.ranges, [c.label for c in subject.domain.constraints if not isinstance(c, Tie)]
    if len(ranges) + len(constraints) <= MOST_ASSUMED:
        return assumptions(subject)
    counts = present(ranges and counted(len(ranges), "range"), constraints and counted(len(constraints), "constraint"))
    folded = {*ranges, *constraints}
    return [*(line for line in assumptions(subject) if line not in folded), f"{joined(counts, ' and ')}: see {where}"]


def present(*sentences: object) -> list[str]:
    """The sentences that apply. One that does not is given as any false value."""
    return [str(sentence) for sentence in sentences if sentence]


def whose(result: Solved) -> str:
    """What follows "proved", so that a proof about a surrogate cannot pass for one about the user's model."""
    return " for the surrogate" if result.subject.stand_in else ""


def changed(changes: Mapping[str, Change]) -> str:
    own = joined(f"{name} {change}" for name, change in changes.items())
    return joined(present(own, consequences(changes)))


def consequences(changes: Mapping[str, Change]) -> str:
    """What some changes do to the derived columns, if anything."""
    derived = changes.derived.items() if isinstance(changes, Changes) else ()
    return "so " * bool(derived) + joined(f"{name} {Change(*shortened(*change))}" for name, change in derived)


def by_entity(subject: Subject, texts: Mapping[str, object]) -> list[str]:
    """A line for each feature, under its entity if the schema gives it one."""
    homes = {feature: " + ".join(subject.mapping.entities_of([feature])) for feature in texts}
    if not any(homes.values()):
        return list(map(indented, texts.values()))
    groups: dict[str, list[object]] = {}
    for feature, line in texts.items():
        groups.setdefault(homes[feature] or "(unmapped)", []).append(line)
    width = max(map(len, groups))
    return [
        indented(line, "" if k else home, width=width) for home, own in groups.items() for k, line in enumerate(own)
    ]

"""What an audit found, in plain words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.audit.report.decisions import ANSWERS
from xlogic.audit.report.digest import Digest
from xlogic.audit.solver import Record
from xlogic.audit.tally import is_bounded
from xlogic.claims.groups import MOST_VALUES
from xlogic.render.values import counted, shown

MOST_LISTED = 5  # A finding gives only a few examples, since the tables hold the rest.


class Finding(NamedTuple):
    """One conclusion of an audit: a headline, and the sentences that support it."""

    topic: str
    tone: str  # "plain", "good", "doubt" or "bad".
    headline: str
    details: list[str]


def findings(digest: Digest) -> list[Finding]:
    fairness = [_fairness(digest, verdict) for verdict in digest.verdicts if verdict["type"] == "fairness"]
    whose = "For the surrogate: " if digest.manifest["surrogate"] else ""
    found = [*_drivers(digest), *_entities(digest), _proof(digest), *fairness, *_claims(digest), *_recourse(digest)]
    found += _notices(digest)
    return [*_reproduced(digest), *(finding._replace(headline=whose + finding.headline) for finding in found)]


def _reproduced(digest: Digest) -> Iterator[Finding]:
    """Whether the model gives the decisions that were really made. It comes first, since all else rests on it."""
    differing, recorded = digest.counts.differing, counted(digest.counts.decided, "recorded decision")
    if differing:
        details = [
            f"Row {row}{'' if key is None else f' ({shown(key)})'}: the decision was “{shown(decision)}”, "
            f"but the model predicts “{shown(prediction)}”."
            for row, key, decision, prediction in differing[:MOST_LISTED]
        ]
        details += [f"And {more:,} more, with the status “differs”."] if (more := len(differing[MOST_LISTED:])) else []
        details.append(
            "Such rows are not explained. Unless their decisions were overridden, this is not quite the model that "
            "made them, and the findings below may not hold for that one."
        )
        yield Finding("decisions", "bad", f"The model differs from {len(differing):,} of the {recorded}.", details)
    elif digest.counts.decided:
        yield Finding("decisions", "good", f"The model gives all {recorded}.", ["This is counted on the audited rows."])


def percent(share: float) -> str:
    """A share as a percentage, which is never rounded to 0% or 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def decisions(count: int) -> str:
    return counted(count, "decision")


def span(line: Any, measure: str = "responsibility") -> str:
    """A score, or its bounds where time ran out."""
    written = percent if measure == "necessary" else "{:.2f}".format
    return " to ".join(dict.fromkeys(written(getattr(line, name)) for name in (measure, f"{measure}_upper")))


def _joined(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _doubt(scores: pd.DataFrame) -> list[str]:
    return ["Some scores are only bounded. The order follows what is proved, and could change."] * is_bounded(scores)


def _drivers(digest: Digest) -> Iterator[Finding]:
    for label, count in digest.class_sizes.items():
        outcome = f"{target} = {label}" if (target := digest.mapping.schema.target) else label
        about = f"{decisions(count)}, {percent(count / sum(digest.class_sizes.values()))}"
        doubt, drivers = _doubt(digest.scores(digest.settings["level"], label)), digest.drivers(label)
        if drivers.empty:
            details = (doubt or ["Nothing is responsible for it."]) if digest.levels else []
            yield Finding("drivers", "plain", f"The model predicts “{outcome}” for {about}.", details)
            continue
        details = [
            f"{line.name}{_typical(digest, line.name, label)}: responsibility {span(line)}; "
            f"changing it alone can flip {span(line, 'necessary')} of them."
            for line in drivers.itertuples()
        ]
        # Names that tie with the last one shown are no weaker, and only the order of columns left them out.
        rest = digest.drivers(label, None)[len(drivers) :]
        tied = list(rest["name"][np.isclose(rest["responsibility"], drivers["responsibility"].iloc[-1], rtol=1e-9)])
        details += [f"Just as responsible as {drivers['name'].iloc[-1]}: {_joined(tied)}."] if tied else []
        names = [*drivers["name"], *([f"{len(tied):,} more"] if tied else [])]
        headline = f"“{outcome}” ({about}) is driven most by {_joined(names)}."
        yield Finding("drivers", "plain", headline, details + doubt)


def _typical(digest: Digest, name: str, label: str) -> str:
    if name not in digest.values:
        return ""
    column = digest.values[name].dropna()
    is_own = (digest.predictions == label)[column.index]
    own, others = column[is_own], column[~is_own]
    if own.empty:
        return ""
    if column.dtype.kind in "if" and column.nunique() > MOST_VALUES:
        middles = [shown(some.quantile(0.5, "lower").item()) for some in (own, others) if len(some)]
        return f" (typically {', against '.join(middles)}{' in the others' * bool(len(others))})"
    commonest = own.value_counts().index[0]
    contrast = f", against {percent((others == commonest).mean())} of the others" if len(others) else ""
    return f" ({shown(commonest)} in {percent((own == commonest).mean())}{contrast})"


def _entities(digest: Digest) -> Iterator[Finding]:
    entities = digest.mapping.entities_of(digest.mapping.features)
    scores = digest.scores("entity")
    scores = scores[scores["name"].isin(entities)]
    if scores["responsibility"].any():
        leaders = scores["name"][np.isclose(scores["responsibility"], scores["responsibility"].max(), rtol=1e-9)]
        details = [
            f"{line.name}: responsibility {span(line)}; "
            f"changes to it alone can flip {span(line, 'necessary')} of decisions."
            for line in scores.head(MOST_LISTED).itertuples()
        ]
        headline = f"Of the entities, {_joined(leaders)} matter{'s' * (len(leaders) == 1)} most."
        yield Finding("entities", "plain", headline, details + _doubt(scores))


def _proof(digest: Digest) -> Finding:
    counts, surrogate = digest.counts, digest.manifest["surrogate"]
    settled = counts.statuses["surrogate" if surrogate else "proved"]
    queries = set(digest.settings["queries"])
    done = "answered in time" if queries == {"notice"} else "fully proved"
    headline = f"{settled:,} of {decisions(len(digest))} ({percent(settled / len(digest))}) {done}."
    details = [f"Nothing is proved about the opaque model: {surrogate}."] if surrogate else []
    for name, count in counts.unconfirmed.items():
        details.append(f"The opaque model did not confirm the {ANSWERS.get(name, name)} of {decisions(count)}.")
    meanings = {"unproved": "Not proved to be the best or exact", "failed": "Not audited, and in no other figure"}
    for status, meaning in meanings.items():
        details += _causes(meaning, Counter({cause: n for (own, cause), n in counts.problems.items() if own == status}))
    if counts.certified:
        details.append(f"{decisions(counts.certified)} with a certificate that can be checked independently.")
    details += _causes("With an answer that no certificate covers", counts.uncertified)
    tone = "good" if counts.statuses["proved"] == len(digest) else "doubt"
    everywhere = "Each answer holds for every possible row within the assumptions below, not just for a sample."
    details = details or [everywhere] * (queries != {"notice"})
    if "notice" in queries:
        details.append("A notice's reasons are counted on the data, and not proved.")
    return Finding("proof", tone, headline, details)


def _causes(meaning: str, causes: Counter[str]) -> Iterator[str]:
    for cause, count in causes.most_common(1):
        which = "The cause" if count == causes.total() else f"The cause in {count:,} of them"
        yield f"{meaning}: {counted(causes.total(), 'row')}. {which}: {cause.removesuffix('.')}."


def _fairness(digest: Digest, verdict: Record) -> Finding:
    counts, names = digest.counts.sensitive[verdict["id"]], digest.settings["protected"][verdict["id"]]
    # Of several that are judged together, a dependence may be on just one.
    name = names[0] if len(names) == 1 else f"one or more of {_joined(names)}"
    here = f"Changing {name}, and nothing else, can flip {counts[True]:,} of the {decisions(counts.total())} audited."
    here += f" For {counts[None]:,} more that is undecided." * bool(counts[None])
    if verdict["holds"] is False or counts[True]:
        pair = "Two rows that differ in nothing else can get different predictions."
        return Finding("fairness", "bad", f"The model depends directly on {name}.", [pair, here])
    if verdict["holds"]:
        details = [f"Changing {name}, and nothing else, flips no prediction.", "Other features could still be proxies."]
        return Finding("fairness", "good", f"The model does not depend directly on {name}.", details)
    blocked = [f"A constraint blocks some such changes: {label}." for label in verdict.get("blocked_by", ())]
    return Finding("fairness", "doubt", f"Fairness towards {name} is undecided.", [here, *blocked])


def _claims(digest: Digest) -> Iterator[Finding]:
    claims = [claim for _, claim in sorted(digest.counts.claims.items())]
    refuted = [claim for claim in claims if claim.outcomes[False]]
    undecided = sum(bool(claim.outcomes[None] and not claim.outcomes[False]) for claim in claims)
    details = []
    for claim in refuted[:MOST_LISTED]:
        first, total = claim.examples[False][0], claim.outcomes.total()
        where = "" if first["row"] is None else f", row {first['row']}"
        often = f" It fails for {claim.outcomes[False]:,} of its {total:,} rows." if total > 1 else ""
        details.append(f"Claim {claim.id}{where}. {first['text'][0]}{often}")
    details += [f"{counted(undecided, 'claim')} could not be decided."] * bool(undecided)
    if claims:
        tone = "bad" if refuted else "doubt" if undecided else "good"
        yield Finding("claims", tone, f"{len(refuted):,} of {counted(len(claims), 'claim')} refuted.", details)


def _recourse(digest: Digest) -> Iterator[Finding]:
    if "counterfactual" not in digest.settings["queries"] or not digest.class_sizes:
        return
    table = digest.recourse_by(digest.overall.groups).droplevel(1)
    impossible, found = int(table["impossible"].sum()), digest.with_recourse
    unknown = int(table["rows"].sum()) - impossible - found - digest.counts.at_target
    target = digest.settings["counterfactual"]["target"]
    aim = "flips it" if target is None else f"makes it “{shown(target)}”"
    details = [
        f"For {line.impossible:,} of the {decisions(line.rows)} of “{line.Index}”, no allowed change {aim}."
        for line in table.itertuples()
        if line.impossible
    ]
    if at_target := digest.counts.at_target:
        details.append(f"Already “{shown(target)}”, and so left out here: {decisions(at_target)}.")
    details += [f"For {decisions(unknown)} it is undecided whether there is any."] * bool(unknown)
    if found and (commonest := digest.counts.changed.most_common(3)):
        changed = (f"{name} ({percent(count / found)})" for name, count in commonest)
        details.append(f"Most often, the counterfactuals change {_joined(changed)}.")
    details += [f"Given that: {'; '.join(digest.counts.restrictions)}."] * bool(digest.counts.restrictions)
    details += (unfair := _through_protected(digest))
    if impossible:
        yield Finding("recourse", "bad", f"{decisions(impossible)} with no recourse.", details)
    elif unknown:
        yield Finding("recourse", "doubt", "No decision is proved to be without recourse.", details)
    else:
        headline = f"Every audited decision has recourse: some allowed change {aim}."
        yield Finding("recourse", "doubt" if unfair else "good", headline, details)


def _notices(digest: Digest) -> Iterator[Finding]:
    if "notice" not in digest.settings["queries"]:
        return
    counts = digest.counts
    total, held = counts.notices["all"], counts.notices["review"]
    common = [f"{name} ({percent(count / total)})" for name, count in counts.principal.most_common(3)]
    details = [f"Counted on the data, the commonest principal reasons are {_joined(common)}."] if common else []
    details += [
        f"{name} is protected, and a principal reason in {counted(count, 'notice')}."
        for name, count in counts.protected_reasons.most_common()
    ]
    details += [f"There is no advice in {counted(none, 'notice')}."] if (none := counts.notices["no advice"]) else []
    headline = f"{counted(total, 'notice')} for declined rows, of which {held:,} should be reviewed first."
    yield Finding("notices", "doubt" if held else "plain", headline, details)


def _through_protected(digest: Digest) -> list[str]:
    attributes = digest.mapping.groups("attribute")
    protected = {feature for name in digest.settings["protected"] for feature in attributes.get(name, [name])}
    return [
        f"For {decisions(count)} the counterfactual changes {feature}, which is protected but was allowed to change."
        for feature, count in digest.counts.changed.most_common()
        if feature in protected
    ]

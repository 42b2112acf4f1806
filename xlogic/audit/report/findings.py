"""What an audit found, in plain words."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from xlogic.audit.report.decisions import ANSWERS, FRAGILE
from xlogic.audit.report.digest import Digest
from xlogic.audit.report.fairness import fairness_findings
from xlogic.audit.report.wording import TONES, Finding, decisions, listed, percent, span
from xlogic.audit.tally import is_bounded
from xlogic.claims.groups import MOST_VALUES
from xlogic.render.values import counted, denoised, shown

MOST_LISTED = 5  # A finding gives only a few examples, since the tables hold the rest.
RADII = 0.05, 0.25  # Decisions that can flip are also counted within these wider radii.


def findings(digest: Digest) -> list[Finding]:
    """The worst first. Among equals, what others rest on comes first."""
    whose = "For the surrogate: " if digest.manifest["surrogate"] else ""
    found = [*fairness_findings(digest), *_claims(digest), *_unknown(digest), *_recourse(digest), *_notices(digest)]
    found += [*_drivers(digest), *_entities(digest), *_robustness(digest), _proof(digest)]
    found = [*_reproduced(digest), *(finding._replace(headline=whose + finding.headline) for finding in found)]
    return sorted(found, key=lambda finding: TONES.index(finding.tone))


def overall(found: list[Finding]) -> Finding:
    """The one sentence that a reader must not miss."""
    tones = Counter(finding.tone for finding in found)
    points = f"{counted(tones['doubt'], 'point')} to look into"
    if tones["bad"]:
        more = f", and {points}" if tones["doubt"] else ""
        return Finding("overall", "bad", f"The audit found {counted(tones['bad'], 'problem')}{more}.", [])
    if tones["doubt"]:
        return Finding("overall", "doubt", f"The audit found {points}.", [])
    return Finding("overall", "good", "The audit found no problem in what it checked.", [])


def _unknown(digest: Digest) -> Iterator[Finding]:
    if unknown := digest.counts.unknown:
        details = [
            f"{name} is “{level}” in {counted(n, 'row')}." for (name, level), n in unknown.most_common(MOST_LISTED)
        ]
        details += [f"And {len(unknown) - MOST_LISTED:,} more such values."] * (len(unknown) > MOST_LISTED)
        details.append("The model was not trained on these. If one is misspelt, its rows may have the wrong decision.")
        yield Finding(
            "unknown", "doubt", f"The rows hold {counted(len(unknown), 'value')} that the model does not know.", details
        )


def _robustness(digest: Digest) -> Iterator[Finding]:
    if len(radii := digest.outcomes["radius"].dropna()):
        headline = (
            f"{(radii <= FRAGILE).sum():,} of {decisions(len(radii))} can flip when their numbers move by at most "
            f"{FRAGILE:.0%} of their ranges."
        )
        details = [f"Within {share:.0%} of their ranges, {(radii <= share).sum():,} can." for share in RADII]
        yield Finding("robustness", "plain", headline, details)


def _reproduced(digest: Digest) -> Iterator[Finding]:
    """Whether the model gives the decisions that were really made. All else rests on it."""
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


def _doubt(scores: pd.DataFrame) -> list[str]:
    return ["Some scores are only bounded. The order follows what is proved, and could change."] * is_bounded(scores)


def _drivers(digest: Digest) -> Iterator[Finding]:
    for label, count in digest.class_sizes.items():
        outcome = f"{target} = {label}" if (target := digest.mapping.schema.target) else label
        about = f"{decisions(count)}, {percent(count / sum(digest.class_sizes.values()))}"
        doubt, drivers = _doubt(digest.scores(digest.level, label)), digest.drivers(label)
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
        details += [f"Just as responsible as {drivers['name'].iloc[-1]}: {listed(tied)}."] if tied else []
        names = [*drivers["name"], *([f"{len(tied):,} more"] if tied else [])]
        headline = f"“{outcome}” ({about}) is driven most by {listed(names)}."
        yield Finding("drivers", "plain", headline, details + doubt)


def _typical(digest: Digest, name: str, label: str) -> str:
    if name not in digest.values:
        return ""
    column = digest.values[name].dropna()
    is_own = (digest.predictions == label)[column.index]
    own, others = column[is_own], column[~is_own]
    if own.empty:
        return ""
    if column.dtype.kind in "if" and column.nunique() > min(MOST_VALUES, len(column) / 2):
        middles = [shown(denoised(some.quantile(0.5, "lower").item())) for some in (own, others) if len(some)]
        return f" (typically {', against '.join(middles)}{' in the others' * bool(len(others))})"
    commonest = own.value_counts().index[0]
    contrast = f", against {percent((others == commonest).mean())} of the others" if len(others) else ""
    return f" ({shown(denoised(commonest))} in {percent((own == commonest).mean())}{contrast})"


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
        headline = f"Of the entities, {listed(leaders)} matter{'s' * (len(leaders) == 1)} most."
        yield Finding("entities", "plain", headline, details + _doubt(scores))


def _proof(digest: Digest) -> Finding:
    counts, surrogate = digest.counts, digest.manifest["surrogate"]
    settled = counts.statuses["surrogate" if surrogate else "proved"]
    queries = set(digest.settings["queries"])
    done = "answered in time" if queries == {"notice"} else "have fully proved explanations"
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
    tone = "plain" if counts.statuses["proved"] == len(digest) else "doubt"
    everywhere = (
        "Each answer holds for every possible row within the assumptions, not just for a sample. That says that the "
        "explanations are right, and not that the decisions are."
    )
    details = details or [everywhere] * (queries != {"notice"})
    if "notice" in queries:
        details.append("A notice's reasons are counted on the data, and not proved.")
    return Finding("proof", tone, headline, details)


def _causes(meaning: str, causes: Counter[str]) -> Iterator[str]:
    for cause, count in causes.most_common(1):
        which = "The cause" if count == causes.total() else f"The cause in {count:,} of them"
        yield f"{meaning}: {counted(causes.total(), 'row')}. {which}: {cause.removesuffix('.')}."


def _claims(digest: Digest) -> Iterator[Finding]:
    claims = [claim for _, claim in sorted(digest.counts.claims.items())]
    refuted = [claim for claim in claims if claim.outcomes[False]]
    undecided = sum(bool(claim.outcomes[None] and not claim.outcomes[False]) for claim in claims)
    details = []
    for claim in refuted[:MOST_LISTED]:
        first, total = claim.examples[False][0], claim.outcomes.total()
        where = "" if first["row"] is None else f", {digest.row_name(first['row'])}"
        often = f" It fails for {claim.outcomes[False]:,} of its {total:,} rows." if total > 1 else ""
        details.append(f"Claim “{claim.id}”{where}. {digest.prose(first['text'][0])}{often}")
    details += [f"And {len(refuted) - MOST_LISTED:,} more."] * (len(refuted) > MOST_LISTED)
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
        details.append(f"Most often, the counterfactuals change {listed(changed)}.")
    details += [f"Given that: {digest.prose('; '.join(digest.counts.restrictions))}."] * bool(
        digest.counts.restrictions
    )
    details += (unfair := _through_protected(digest)) + (impractical := _impractical(digest))
    if impossible:
        yield Finding("recourse", "bad", f"{decisions(impossible)} with no recourse.", details)
    elif unknown:
        yield Finding("recourse", "doubt", "No decision is proved to be without recourse.", details)
    else:
        headline = f"Every audited decision has recourse: some allowed change {aim}."
        yield Finding("recourse", "doubt" if unfair else "plain" if impractical else "good", headline, details)


def _impractical(digest: Digest) -> list[str]:
    """Why a change that flips a decision may be no remedy, in which case having one is no test that was passed."""
    if digest.settings["level"] == "record":
        return ["The changes are deletions of records. They show what decided, and not what a person can do."]
    named = {*digest.settings["counterfactual"]["immutable"]} - {*digest.settings["protected"]}
    if named or any(attribute.immutable for attribute in digest.mapping.schema.attributes):
        return []
    return ["Nothing was marked as immutable, so a change may be one that nobody can make, such as to an age."]


def _notices(digest: Digest) -> Iterator[Finding]:
    if "notice" not in digest.settings["queries"]:
        return
    counts = digest.counts
    total, held = counts.notices["all"], counts.notices["review"]
    common = [f"{name} ({percent(count / total)})" for name, count in counts.principal.most_common(3)]
    details = [f"Counted on the data, the commonest principal reasons are {listed(common)}."] if common else []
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

"""What an audit found about protected columns: direct dependence, the groups' rates, and proxies."""

from collections.abc import Iterator

from xlogic.audit.report.digest import Digest
from xlogic.audit.report.wording import Finding, decisions, listed, percent
from xlogic.audit.solver import Record

FOUR_FIFTHS = 0.8  # An impact ratio below this is commonly taken as a cause to look further.
TELLING_AUC = 0.7  # From here a feature is called a proxy. By chance alone the AUC is 0.5.


def fairness_findings(digest: Digest) -> Iterator[Finding]:
    if not digest.settings["protected"]:
        how = "No column was named as protected, in the schema or for this audit, so nothing here says that it is fair."
        yield Finding("fairness", "doubt", "Fairness was not checked.", [how])
    for verdict in digest.verdicts:
        if verdict["type"] == "fairness":
            yield _dependence(digest, verdict)
        elif verdict["type"] == "proxies" and "table" in verdict:
            yield _proxies(verdict)


def _dependence(digest: Digest, verdict: Record) -> Finding:
    counts, names = digest.counts.sensitive[verdict["id"]], digest.settings["protected"][verdict["id"]]
    # Of several that are judged together, a dependence may be on just one.
    name = names[0] if len(names) == 1 else f"one or more of {listed(names)}"
    here = f"Changing {name}, and nothing else, can flip {counts[True]:,} of the {decisions(counts.total())} audited."
    here += f" For {counts[None]:,} more that is undecided." * bool(counts[None])
    measured = [group for group in verdict.get("groups", ()) if group["impact_ratio"] is not None]
    rates = [digest.prose(_rates(group)) for group in measured]
    if verdict["holds"] is False or counts[True]:
        return Finding("fairness", "bad", f"The model depends directly on {name}.", [here, *rates])
    if not verdict["holds"]:
        blocked = [f"A constraint blocks some such changes: {one}." for one in verdict.get("blocked_by", ())]
        return Finding(
            "fairness", "doubt", f"Fairness towards {name} is undecided.", [here, *map(digest.prose, blocked), *rates]
        )
    details = [f"It is proved that changing {name}, and nothing else, flips no prediction.", *rates]
    if uneven := [group["protected"][0] for group in measured if group["impact_ratio"] < FOUR_FIFTHS]:
        by = listed(dict.fromkeys(uneven))
        headline = f"The model does not depend directly on {name}, but its decisions differ by {by}."
        return Finding("fairness", "doubt", headline, details)
    details.append("Other features could still be proxies.")
    return Finding("fairness", "good", f"The model does not depend directly on {name}.", details)


def _rates(group: Record) -> str:
    (least, low), *_, (most, high) = sorted((rate, name) for name, rate in group["rates"].items() if rate is not None)
    return (
        f"Counted on the data by {group['protected'][0]}, the model predicts “{group['target']}” for "
        f"{percent(least)} of {low} and {percent(most)} of {high}."
    )


def _proxies(verdict: Record) -> Finding:
    name, details = verdict["id"], []
    for feature, line in verdict["table"].items():
        flips = [share for column, share in line.items() if column.startswith("flips: ")]
        if line["low"] >= TELLING_AUC and (None in flips or any(flips)):
            effect = "" if None in flips else f", and alone can flip up to {percent(max(flips))} of a group's decisions"
            details.append((feature, f"{feature} reveals it with an estimated strength of {line['auc']:.2f}{effect}."))
    scale = "Strength is 0.5 for a feature that reveals nothing, and 1 for one that reveals everything."
    if details:
        features, sentences = zip(*details[:3], strict=True)
        return Finding("proxies", "doubt", f"{listed(features)} may stand in for {name}.", [*sentences, scale])
    first, line = next(iter(verdict["table"].items()))
    together = "" if verdict["together"] is None else f" All the features together reach {verdict['together']:.2f}."
    strongest = f"The strongest is {first}, at an estimated {line['auc']:.2f}.{together}"
    return Finding("proxies", "plain", f"No strong proxy for {name} was found.", [strongest, scale])

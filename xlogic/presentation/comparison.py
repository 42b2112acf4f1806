"""The text of a comparison of two models."""

from xlogic.model.bands import Bands
from xlogic.presentation.text import present
from xlogic.presentation.verdicts import NO_ROWS, among, claim, details, outcomes, positions
from xlogic.render.values import counted, joined, shown
from xlogic.results import Comparison

AND = " and "


@claim.register
def _claim(verdict: Comparison) -> str:
    one, other = verdict.models
    ties = ", except where both are within rounding of a tie" * verdict.ignore_ties
    return f"{among(verdict)}this {one} and the {'other ' * (one == other)}{other} give every row the same class{ties}"


@outcomes.register
def _outcomes(verdict: Comparison) -> tuple[str, ...]:
    return (f"is predicted {_pair(verdict.predictions)}",)


def _pair(classes: tuple[object, ...]) -> str:
    return f"{shown(classes[0])} by this model and {shown(classes[1])} by the other"


@details.register
def _details(verdict: Comparison) -> list[str]:
    count, rules, cuts = len(verdict.affected), verdict.rules, verdict.other_cuts
    rows = f"They differ on {count:,} of the {counted(verdict.compared, 'row')} of the data that the claim covers"
    covered = f", which cover {round(rules[-1].cumulative * count):,} of those rows" if rules and count else ""
    return present(
        NO_ROWS if verdict.vacuous else rows + (f" ({positions(verdict.affected)})." if count else "."),
        verdict.only_ties and verdict.holds is False and "It is proved that they differ only within rounding of a tie.",
        rules and f"Proved regions of disagreement{covered}:",
        *(
            f"  {f'If {joined(rule.conditions, AND)}' if rule.conditions else 'Always'}: {_pair(rule.prediction)}"
            + f" ({counted(round(rule.coverage * count), 'row')})" * bool(count)
            for rule in rules
        ),
        isinstance(cuts, dict) and f"The other model's classes are bands of its score: {Bands.of(cuts)}.",
        not isinstance(cuts, dict | None) and f"The other model decides at the threshold {cuts}.",
        *(f"Not compared, since {values}." for values in verdict.rejected),
    )

"""Two models side by side: the verdict on whether they agree, and proved regions in which they do not."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arguments import require_count
from xlogic.arrays import Floats
from xlogic.binding.binding import Binding
from xlogic.binding.joining import Joint, require_same_kinds, schema_of
from xlogic.claims.comparison import Difference, same_form
from xlogic.claims.origins import Points, most_telling
from xlogic.claims.undecided import why_undecided
from xlogic.claims.verdict import Finding
from xlogic.claims.whole import among, conjuncts, whole_context, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import DataError, ModelError, SchemaError
from xlogic.formulas import Formula, text
from xlogic.importers.source import Source
from xlogic.model.paired import Paired
from xlogic.proofs.identity import fingerprint
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain
from xlogic.results import Comparison, Origin
from xlogic.results.obligations import Agree
from xlogic.rules.building import finished
from xlogic.rules.cover import covering, with_steps
from xlogic.rules.rule import Rule

COVERAGE = 0.95  # Of the affected rows. The last few would each take a rule of their own.
UNTESTED = Origin("any", note="may not be plausible; assume a plausible region to compare only rows like the data")
ONLY_TIES = (
    "it is proved that they can differ only where both are within rounding of a tie, and those rows could not all be "
    "replayed; to accept that, give ignore_ties"
)


class Rival(NamedTuple):
    """The other model, and how it is to be compared."""

    source: Source
    data: pd.DataFrame | None  # Its own reference rows, for any columns that the first model's lack.
    is_surrogate: bool
    classes: Mapping[Any, Any] | None
    is_imitated: bool = False  # Whether the first model is a surrogate of it.
    formulas: Mapping[str, Formula] | None = None  # Those that its own schema declares.


def comparison(
    own: QueryContext,
    deadline: Deadline,
    binding: Binding,
    rival: Rival,
    where: str | None,
    most: int,
    ignore_ties: bool,
) -> Comparison:
    require_count("max_rules", most, 0)
    joint = _joined(binding, rival, deadline)
    whole = whole_context(joint.binding, own.subject.level)
    context, data = among(whole, conjuncts(where)), whole.reference.rows
    difference, inside = Difference(context, joint), np.flatnonzero(in_domain(context.model, data))
    affected = inside[difference.differs(data[inside])]
    finding, vacuous, why, only_ties = Finding(), False, None, False

    try:
        vacuous = not len(inside) and witness(context, context.model.any_class(), deadline) is None
        is_real = bool(points := _clearest(difference, data[affected], ignore_ties))
        if not (vacuous or points or (is_copy := _is_copy(joint))):
            only_ties = not (points := difference.any_row(True, deadline))
            points = points or (() if ignore_ties else difference.any_row(False, deadline))
        if not vacuous:
            # Learning a plausible region would take several times as long as all the rest.
            is_made_up = points and not (context.model.domain.region or is_real)
            origin = UNTESTED if is_made_up else most_telling(context, points, deadline)[1]
            agree = Agree(context.model, joint, next(iter(points), None), ignore_ties, not points and is_copy)
            finding = Finding(not points, (agree,), points, origin)
    except Unsettled as stop:
        why = ONLY_TIES if only_ties else why_undecided(stop, context, deadline)
    examples = data[affected] if len(affected) else np.array(finding.points)
    rules, labels = _regions(context, examples, most, deadline) if finding.points else (), binding.reference.labels
    verdict = Comparison(
        *finding.about(context),
        predictions=tuple(labels[k] for point in finding.points for k in difference.classes(point[None])[:, 0]),
        vacuous=vacuous,
        why=why,
        models=_names(binding, rival),
        other_cuts=rival.source.bands.as_dict() if rival.source.bands else rival.source.threshold,
        where=where,
        ignore_ties=ignore_ties,
        only_ties=only_ties,
        compared=len(inside),
        affected=tuple(affected.tolist()),
        rules=rules if len(affected) else tuple(replace(rule, coverage=0.0, cumulative=0.0) for rule in rules),
        rejected=joint.rejected,
    )
    # Beside the very model that it imitates, a surrogate stands in for nothing.
    return replace(verdict, subject=verdict.subject._replace(stand_in=None)) if rival.is_imitated else verdict


def _joined(binding: Binding, rival: Rival, deadline: Deadline) -> Joint:
    table, seconds = binding.reference.table, max(deadline.remaining, 1.0)
    if rival.data is not None and rival.data.index.equals(table.index):
        table = pd.concat([table, rival.data.drop(columns=table.columns, errors="ignore")], axis=1)
    is_unnamed = rival.source.names is None and rival.source.width == len(binding.layout.columns)
    try:
        rows = table[list(binding.layout.columns)] if is_unnamed else table
        other = Binding(rival.source, rows, schema_of(binding), seconds, binding.options, None, binding.tables)
    except (DataError, ModelError, SchemaError) as error:
        require_same_kinds(binding, rival.source)
        raise type(error)(f"the other model does not suit this one's data: {error}") from None
    _require_same_formulas(other, rival.formulas or {})
    return Joint(binding, other, table, rival.classes, seconds)


def _require_same_formulas(other: Binding, own: Mapping[str, Formula]) -> None:
    """Both models are bound under the first one's schema, which must not give the other's columns a new meaning."""
    for name in (*other.mapping.columns, *other.mapping.beside):
        if name in own and own[name] != other.mapping.formulas.get(name):
            raise SchemaError(
                f"the other model's schema has {name} = {text(own[name])}, and this one's does not. Models are "
                "compared under this one's schema: declare that formula there, under a name that has no other meaning"
            )


def _clearest(difference: Difference, rows: Floats, ignore_ties: bool) -> Points:
    """Of the data's rows that differ, the one that both models are surest of."""
    if not len(rows):
        return ()
    paired = difference.paired
    row = rows[paired.scores(rows, paired.grid.locate(rows))[0].max(axis=1).argmax()]
    return (row,) if not ignore_ties or difference.is_beyond_rounding(row) else ()


def _is_copy(joint: Joint) -> bool:
    """Whether they are one computation. Then they agree even on the rows that xlogic cannot replay."""
    paired, (one, other) = joint.binding.classifier, (part.source for part in joint.parts)
    assert isinstance(paired, Paired)
    is_same = paired.places == tuple(sorted(paired.places)) and same_form(*paired.members)
    return is_same and type(one.estimator) is type(other.estimator) and fingerprint(one) == fingerprint(other)


def _regions(context: QueryContext, rows: Floats, most: int, deadline: Deadline) -> tuple[Rule, ...]:
    """Each rule's class is a pair: the first model's and the other's."""
    if not most or not deadline.remaining:
        return ()
    stepped = with_steps(context, context.reference.rows)  # The affected rows may be too few to cut at.
    return finished(context, covering(stepped, rows, COVERAGE, most, deadline.remaining / most, deadline), rows)


def _names(binding: Binding, rival: Rival) -> tuple[str, str]:
    sources = (binding.source, binding.stand_in), (rival.source, rival.is_surrogate)
    one, other = ("surrogate" if stands_in else type(source.estimator).__name__ for source, stands_in in sources)
    return one, other

"""The check that xlogic's form of a model predicts as the model does."""

import numpy as np

from xlogic.arrays import Floats
from xlogic.errors import DataError, ModelError
from xlogic.importers.source import Source
from xlogic.model.classifier import Classifier
from xlogic.model.decision import UNSURE
from xlogic.model.features import Layout
from xlogic.model.grid import HUGE
from xlogic.model.space import Space

SAMPLE = 200  # Every Explainer makes this check, so it must cost no more than one small call of `predict`.


def usual(classifier: Classifier, rows: Floats) -> np.ndarray:
    """Which values the model surely accepts."""
    return classifier.accepted[classifier.grid.locate(rows)] & ~(abs(rows) > HUGE)


def require_accepted(source: Source, classifier: Classifier, layout: Layout, rows: Floats) -> None:
    """For rows with unusual values. A model may take one that it cannot read, and answer as for another."""
    culprits, reason = ~classifier.accepted[classifier.grid.locate(rows)], "the model cannot read this value"
    try:
        source.predict(layout.frame(rows))
    except DataError as error:
        culprits, reason = culprits if culprits.any() else ~usual(classifier, rows), str(error)
    for row, v in np.argwhere(culprits)[:1]:
        feature = layout.features[v]
        if feature.is_unknown(value := feature.decode(rows[row, v])):
            reason = f"the model rejects levels that it does not know; {feature.hint(value)}"
        raise DataError(f"{feature.name} = {value!r}: {reason}")


def sample_of(classifier: Classifier, space: Space, rows: Floats) -> Floats:
    """Real rows, and the same rows with some values moved to the very edge of a cell."""
    random = np.random.default_rng(0)
    real = rows[random.permutation(np.flatnonzero(usual(classifier, rows).all(axis=1)))[:SAMPLE]]
    edges = np.empty((2 * SAMPLE, rows.shape[1]))
    for v in range(rows.shape[1]):
        cells = space.grid.starts[v] + np.flatnonzero(space.open[space.grid.cells(v)])
        values = np.append(space.low[cells], space.high[cells])
        values = values[~(abs(values) > HUGE)]
        edges[:, v] = random.choice(values if len(values) else space.nearest(cells[:1], np.zeros(1)), len(edges))
    moved = np.where(random.random(edges.shape) < 0.3, edges, np.resize(real, edges.shape)) if len(real) else edges
    return np.vstack([real, moved])


def within_small_types(layout: Layout, rows: Floats) -> Floats:
    """The rows, with the first one's value wherever another does not fit a small integer type.

    One such value would widen its whole column, and numpy computes a curve of small integers in a small float.
    """
    rows = rows.copy()
    for values, feature in zip(rows.T, layout.features, strict=False):
        dtype = getattr(feature.dtype, "numpy_dtype", feature.dtype)
        if feature.levels is None and isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype.itemsize < 4:
            values[(values < np.iinfo(dtype).min) | (values > np.iinfo(dtype).max)] = values[0]
    return rows


def require_agreement(source: Source, classifier: Classifier, layout: Layout, rows: Floats) -> None:
    rows = within_small_types(layout, rows)
    table = layout.frame(rows)
    theirs, ours = source.predict(table), classifier.classify(rows)
    wrong = np.flatnonzero((ours != UNSURE) & (source.spec.labels.astype(object)[ours] != theirs.astype(object)))
    if len(wrong):
        raise ModelError(
            f"xlogic's form of this {type(source.model).__name__} disagrees with its predict on "
            f"{len(wrong)} of {len(rows)} sample rows, such as {table.iloc[wrong[0]].to_dict()}, so nothing "
            "proved about it would hold. If the model's predict is not customised, please report this, "
            "with your library versions"
        )

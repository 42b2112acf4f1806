"""The formula that says "these features are fixed, and yet the class is another", for outside solvers."""

import json
from collections.abc import Iterable

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.base import Limit
from xlogic.errors import QueryError
from xlogic.queries.case import Case
from xlogic.queries.minimal import shrink_reason
from xlogic.results.base import as_json


def formula(case: Case, deadline: Deadline, format: str, features: Iterable[str] | None) -> str:
    from xlogic.encodings.files import dimacs, smtlib  # These load the solvers' libraries.

    if features is None:
        fixed = sorted(shrink_reason(case.board, case.order, deadline.share(0.5)).groups)
    else:
        fixed = case.level.groups(features, "features")
    problem, box = case.board.engine.problem, case.board.box(fixed)
    if format == "dimacs" and problem.comparisons:
        raise QueryError(
            "CNF cannot hold the schema's comparisons between columns exactly; use the format smtlib"
        )
    try:
        ties = _ties(case, box, deadline)
    except Unsettled:
        raise QueryError(
            "no exact formula can be written: it is unsettled whether the model's own rounding changes the class "
            "somewhere in this box; allow more time, or fix more features"
        ) from None
    heading = [
        "Written by xlogic. A solution is a row of the domain that keeps the fixed values and has another class,",
        "so the fixed values force the prediction exactly if this formula is unsatisfiable.",
        f"prediction: {json.dumps(as_json(case.subject.prediction))}",
        f"fixed: {json.dumps(case.level.named(fixed))}",
    ]
    return (dimacs if format == "dimacs" else smtlib)(problem, box, ties, heading, case.scope.layout)


def _ties(case: Case, box: Bools, deadline: Deadline) -> list[Floats]:
    """The points inside the rounding margin that the model's own arithmetic keeps in the class, up to the first flip."""
    engine, ties = case.board.engine, []
    for values in engine.candidates(box, Limit(), deadline):
        if verdict := engine.problem.verdict(values):
            break
        if verdict is None or engine.problem.sloped.any():
            raise Unsettled
        ties.append(values)
    return ties

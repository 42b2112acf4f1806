"""The formula that says "these features are fixed, and yet the class is another", for outside solvers."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike

from xlogic.algorithms.deletion import extract_axp
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError
from xlogic.problem.cost import Budget
from xlogic.queries.context import QueryContext
from xlogic.render.values import as_json
from xlogic.saving import save
from xlogic.solvers.ties import ties_in

OPTIMISING = "wcnf", "opb"
BOOLEAN = "dimacs", *OPTIMISING
FORMATS = *BOOLEAN, "smtlib", "vnnlib"


def formula(
    context: QueryContext,
    deadline: Deadline,
    format: str,
    features: Iterable[str] | None,
    network: str | PathLike[str] | None = None,
) -> str:
    from xlogic.solvers.encodings.files import dimacs, legend_of, smtlib  # These load the solvers' libraries.
    from xlogic.solvers.encodings.vnnlib import Property

    if (format == "vnnlib") != (network is not None):
        raise QueryError(
            "a VNN-LIB property is about an ONNX graph, which is written with it: give both the format vnnlib and "
            "network= (--network), the path for that graph, or neither"
        )
    if context.layout.derived:
        raise QueryError("these formats cannot hold a formula's floating-point arithmetic; save a certificate instead")
    if format in BOOLEAN and context.grouped.problem.networks:
        raise QueryError(f"the format {format} cannot hold a network; use smtlib or vnnlib")
    if format in BOOLEAN and context.grouped.problem.comparisons:
        raise QueryError(f"the format {format} cannot hold comparisons between columns exactly; use the format smtlib")
    if format in OPTIMISING:
        return _fewest_changes(context, deadline, format, context.level.groups(features or (), "features"))
    stated = Property(context.grouped.problem) if format == "vnnlib" else None
    if features is None:
        # Half of the time is left for finding the ties.
        fixed = sorted(extract_axp(context.grouped, context.order, deadline.share(0.5)).groups)
    else:
        fixed = context.level.groups(features, "features")
    problem, box = context.grouped.problem.without_quanta(), context.grouped.box(fixed)
    with _needing_time():
        ties = ties_in(problem, box, Budget(), context.options, deadline)
    heading = _heading(context, fixed)
    if stated and network is not None:
        if ties:
            raise QueryError("VNN-LIB cannot exclude the rows that only rounding keeps in the class; use smtlib")
        save(network, stated.graph())
        return stated.text(box, heading, legend_of(context.layout))
    return (dimacs if format == "dimacs" else smtlib)(problem, box, ties, heading, legend_of(context.layout))


def _fewest_changes(context: QueryContext, deadline: Deadline, format: str, fixed: list[int]) -> str:
    """Only a tie with fewer changes than the optimum could falsify that, so only those are excluded."""
    from xlogic.solvers.encodings.files import legend_of, opb, wcnf

    grouped = context.counting
    problem, box, cost = grouped.problem.without_quanta(), grouped.box(fixed), grouped.cost()
    with _needing_time():
        if not (best := grouped.oracle.minimize(box, cost, deadline)).proved:
            raise Unsettled
        ties = ties_in(problem, box, Budget(cost, best.cost - 0.5), context.options, deadline)
    variables = grouped.groups.variables
    legend = legend_of(context.layout, groups=dict(zip(variables.tolist(), context.level.names, strict=True)))
    heading = [*_heading(context, fixed), "Its optimum is the fewest changes that give another class."]
    return (wcnf if format == "wcnf" else opb)(problem, box, ties, heading, legend, grouped.cells[variables])


def _heading(context: QueryContext, fixed: list[int]) -> list[str]:
    return [
        "Written by xlogic. It asks for a row of the domain that keeps the fixed values and has another class.",
        "It is unsatisfiable exactly if those values force the prediction.",
        f"prediction: {json.dumps(as_json(context.subject.prediction))}",
        f"fixed: {json.dumps(context.level.named(fixed))}",
        *([f"remark: {json.dumps(str(context.subject.stand_in))}"] if context.subject.stand_in else []),
    ]


@contextmanager
def _needing_time() -> Iterator[None]:
    try:
        yield
    except Unsettled:
        raise QueryError(
            "no exact formula can be written: it is unsettled whether the model's own rounding changes the class "
            "somewhere in this box; allow more time, or fix more features"
        ) from None

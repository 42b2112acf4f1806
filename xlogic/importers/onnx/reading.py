"""A whole graph as a ModelSpec. The operators before the estimator make `prepare`, and those after it the rule."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array
from xlogic.errors import Unsupported
from xlogic.importers.columns import Column, Columns, flat
from xlogic.importers.defined import raw_parts
from xlogic.importers.layers import Layers
from xlogic.importers.mixes import refuse_mixes, unmixed
from xlogic.importers.nodes import Nodes, require_sound
from xlogic.importers.onnx.estimators import ESTIMATORS, Sums
from xlogic.importers.onnx.graph import ORIGINAL, TEXT, Graph, Node
from xlogic.importers.onnx.links import LINKS, Choice, Link, first_maximum
from xlogic.importers.onnx.networks import hidden_chain, stages_of
from xlogic.importers.onnx.preprocessing import OPERATORS, SINGLE, Computed, as_category, cast, fed, guards_of
from xlogic.importers.onnx.tracing import Untraceable, is_traced, refusal, tensor_of, traced
from xlogic.importers.spec import ModelSpec, Response, Score, Weights, regressor
from xlogic.model.decision import FirstMaximum

MOST_ROUNDINGS = 12  # The margin of a linear model allows for 32 in each column, of which casts take some.


class Reading(NamedTuple):
    """What xlogic makes of a graph."""

    spec: ModelSpec
    gives_probabilities: bool  # Otherwise its scores, if it has any, are a decision function.
    lacks_arg_max: bool = False  # A network gives a score for each class, and the class is the place of the highest.


def read_model(graph: Graph) -> Reading:
    """Raises Unsupported for a sound graph that cannot be traced."""
    needed = graph.leading_to(graph.answer)
    estimator = next((node for node in reversed(needed.nodes) if node.operator in ESTIMATORS), None)
    floats = [Column(place, np.dtype(float)) for place in range(sum(one.width for one in graph.inputs))]
    if estimator is None:
        _before(needed, floats)  # This names any operator that stands in its place.
        raise Unsupported("this ONNX graph has no trees, linear model or network; export the classifier with its steps")
    chain = hidden_chain(needed, estimator)
    entry = (*chain, estimator)[0]
    front, width = _without_shapes(graph).leading_to(entry.inputs[0]), len(floats)
    try:
        prepare = partial(_prepared, front, entry._replace(attributes={}))
        made = prepare({}, floats)
        columns = [column for column in made if not column.is_guard]
        sums = _sums(chain, estimator, needed, columns)
        fields: dict[str, Any] = {
            "width": width,
            "takes_missing": isinstance(sums.body, Nodes),
            "takes_infinite": isinstance(sums.body, Nodes),
            "ignored": frozenset(range(width)) - {column.source for column in raw_parts(made)},
            "repeatable": isinstance(sums.body, Nodes),
            "prepare": partial(prepare, sums.sets),
            "prepared_width": len(columns),
            "digest": graph.leading_to(graph.answer, graph.scores or "").digest(),
        }
        spec = (reading := _decided(graph, sums, fields)).spec
        if isinstance(sums.body, Weights):
            spec = replace(spec, rule=replace(spec.rule, margin=spec.rule.margin + _lost_in_shifts(sums.body, columns)))
        return reading._replace(spec=spec)
    except Untraceable as error:
        raise refusal(estimator, *error.args) from None


def _sums(chain: list[Node], estimator: Node, graph: Graph, columns: Columns) -> Sums:
    """A network's last product is read as a linear model, and the chain of its other layers is put before it."""
    stages = stages_of(chain, graph, columns[0].dtype, len(columns))
    width = len(stages[-1].biases) if stages else len(columns)
    sums = ESTIMATORS[estimator.operator](estimator, graph, columns[0].dtype, width)
    if not (stages and isinstance(sums.body, Weights)):
        return sums
    require_sound(stages[0].matrix.shape[1] == len(columns), "its weights and columns differ in number")
    return sums._replace(body=Layers.of(stages, sums.body.matrix))


def _without_shapes(graph: Graph) -> Graph:
    """The graph in which a constant that has the shape of a tensor is given that tensor itself."""
    shapes = {node.outputs: node.inputs for node in graph.nodes if node.operator == "Shape" and not node.attributes}
    nodes = (
        node._replace(inputs=shapes.get(node.inputs, ("",))) if node.operator == "ConstantOfShape" else node
        for node in graph.nodes
    )
    return replace(graph, nodes=tuple(nodes))


def _lost_in_shifts(body: Weights, columns: Columns) -> float:
    """How far the rounding of shifted columns can move a lead. The usual margin knows only their final sizes."""
    parts, _, _, sizes = unmixed(columns)
    lost = np.zeros(len(parts) + 1)
    for place, part in enumerate(parts):
        if isinstance(part, Computed) and part.slope is not flat:
            if part.roundings > MOST_ROUNDINGS:
                raise Untraceable(f"is given a column after more than {MOST_ROUNDINGS} steps of arithmetic")
            lost[place] = part.roundings * part.shifts * float(np.finfo(SINGLE if part.coarse else float).eps)
    # A rounding errs by half an epsilon. It does so in the row and in xlogic's own sample, and a lead has two scores.
    first = body.first if isinstance(body, Layers) else body
    return 2 * float(first.gain(first.matrix) @ (sizes @ lost))


def _decided(graph: Graph, sums: Sums, fields: dict[str, Any]) -> Reading:
    answer = _after(graph, sums, graph.answer)
    item = answer.flat[0]
    if answer.size == 1 and isinstance(item, Link) and sums.is_single:
        score = Score(item.of, item.relative, absolute=item.absolute)
        return Reading(regressor(sums.body, sums.start[1], score, **fields), False)
    if answer.size > 1 and isinstance(sums.body, Layers) and all(isinstance(one, Link) for one in answer.flat):
        choice = first_maximum(list(answer.flat))  # PyTorch and Keras leave that step to the caller.
        spec = choice.decided(ModelSpec(sums.body, sums.start, FirstMaximum(answer.size), choice.labels, **fields))
        return Reading(spec, item.is_probability, lacks_arg_max=True)
    if answer.size != 1 or not isinstance(item, Choice):
        raise Unsupported("this ONNX graph gives several numbers and no class; end it in an ArgMax, or keep one target")
    labels = item.labels.astype(object) if item.labels.dtype == TEXT else item.labels
    require_sound(len(set(labels.tolist())) == len(labels), "two of its classes have the same label")
    spec = item.decided(ModelSpec(sums.body, sums.start, FirstMaximum(len(labels)), labels, **fields))
    last = None
    with suppress(Unsupported):  # The scores matter only to a threshold, which is then refused.
        last = _after(graph, sums, graph.scores).flat[-1] if graph.scores else None
    if not isinstance(last, Link):
        return Reading(spec, True)
    is_constant = spec.body is not sums.body  # The rule has dropped sums that never change the class.
    if sums.is_single and last.rises and not is_constant:
        response = Response(lambda scores, _: last.of(scores), last.relative, last.absolute)
        spec = replace(spec, responses={"predict_proba" if last.is_probability else "decision_function": response})
    return Reading(spec, last.is_probability)


def _after(graph: Graph, sums: Sums, output: str) -> Array:
    """An output as a function of the estimator's sums."""
    back = graph.leading_to(output, given=sums.outputs)
    for node in (node for node in back.nodes if node.operator in ESTIMATORS):
        raise refusal(node, "is one of several estimators, or has a post_transform that cannot be traced")
    tensor = traced(back, sums.outputs, LINKS).get(output)
    if tensor is None or not is_traced(tensor):
        raise Unsupported(f"the output {output!r} does not come from the estimator; {ORIGINAL}")
    return tensor


def _before(graph: Graph, columns: Columns) -> dict[str, Array]:
    """Every value of a graph that only prepares columns."""
    given = iter(columns)
    roots = {one.name: tensor_of((fed(one, next(given)) for _ in range(one.width)), one.shape) for one in graph.inputs}
    return traced(graph, roots, OPERATORS)


def _prepared(front: Graph, estimator: Node, sets: Mapping[int, Array], columns: Columns) -> Columns:
    """The columns that the estimator computes with, and a guard for each that an operator may reject."""
    values = _before(front, columns)
    table = values[estimator.inputs[0]]
    if not is_traced(table) or table.ndim != 2:
        raise Untraceable("is not given a table with a row for each case")
    if any(isinstance(column, np.generic) for column in table.flat):
        raise Untraceable("is given a column that is always the same")
    types = {column.dtype for column in table.flat}
    require_sound(len(types) == 1 and types.pop().kind in "if", "its estimator is not given numbers of one type")
    keeps_doubles = table.flat[0].dtype == np.float64 and not estimator.operator.startswith("Linear")
    made = [column if keeps_doubles else cast(column, SINGLE) for column in table.flat]
    if estimator.operator.startswith("Tree"):
        refuse_mixes(made, "trees")
    for place, members in sets.items():
        # For some of TreeEnsemble's sets onnxruntime truncates a fraction, and for others it does not.
        made[place] = as_category(made[place], members, only_whole=estimator.operator == "TreeEnsemble")
    return made + [guard for node in front.nodes for guard in guards_of(node, values)]

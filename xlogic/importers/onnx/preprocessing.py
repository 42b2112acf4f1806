"""The operators before the estimator, each as a map from the columns that go in to those that come out.

A column's values are always exactly those of its tensor's type. Each function here repeats onnxruntime's arithmetic,
which for these operators is plain IEEE arithmetic.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from xlogic.arrays import Array, below
from xlogic.importers.columns import Column, Columns, Defined, flat
from xlogic.importers.defined import column_of, combined, is_stepwise, stepwise
from xlogic.importers.mixes import projected, refuse_mixes
from xlogic.importers.nodes import require_sound
from xlogic.importers.onnx.graph import TEXT, TYPES, Input, Node
from xlogic.importers.onnx.tracing import (
    MOVES,
    Operators,
    Untraceable,
    along,
    constant,
    each,
    is_traced,
    only_axis,
    require_room,
    tensor_of,
)
from xlogic.importers.steps.affine import affine
from xlogic.importers.symbols import NoFormula
from xlogic.model.features import is_missing, plain

OPERATORS = Operators(MOVES)
SINGLE, WHOLE, TRUTH = np.dtype(np.float32), np.dtype(np.int64), np.dtype(bool)
ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
# onnxruntime computes these exactly, or with one correct rounding. Its Log, Exp and Pow are approximations of its own.
FORMULAS: dict[str, Any] = {"Abs": np.abs, "Min": np.minimum, "Max": np.maximum, "Sum": np.add}
MOST_FACTORS = 3  # Four or more may be multiplied in vector registers, in another order.
COMPARISONS = {
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Equal": np.equal,
    "And": np.logical_and,
    "Or": np.logical_or,
}


@dataclass(frozen=True, eq=False)
class Computed(Column):
    """A column with a record of its arithmetic. A shift that a later one takes back has still cost precision."""

    shifts: float = 0.0  # The constants that were added to it, in its present scale and as if none had cancelled.
    roundings: int = 0
    is_reciprocal: bool = False


def text_of(value: Any) -> Any:
    """A cell as a text input gets it. onnxruntime spells NaN and None as Python does, and so does skl2onnx."""
    return "None" if value is None else "nan" if is_missing(value) else value


def fed(given: Input, column: Column) -> Column:
    """A raw column as an input of the graph."""
    column = Computed(**vars(column))
    if given.dtype.kind == "O":
        texts = np.frompyfunc(text_of, 1, 1)
        return replace(column, apply=lambda values: texts(column.apply(values)), dtype=given.dtype)
    if given.dtype.kind == "b":
        return column.looked_up([False, True], lambda x: np.where((x == 0) | (x == 1), x == 1, np.inf), TRUTH)
    if given.dtype.kind == "i":  # The domain holds only whole numbers there.
        return replace(column.checked(False), dtype=given.dtype)
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
    return cast(column if is_plain else replace(column, dtype=np.dtype(np.float64)), given.dtype)


def cast(column: Any, dtype: np.dtype) -> Any:
    if column.dtype == dtype:
        return column
    if isinstance(column, np.generic):
        return column.astype(dtype)
    if "O" in (column.dtype.kind, dtype.kind):
        raise Untraceable("converts between text and numbers")
    if dtype == SINGLE and column.dtype.kind != "b":
        if isinstance(column, Column):
            column = replace(column, cast_once=column.raw and column.dtype.kind in "iu")
        return affine(column, lambda x: x.astype(SINGLE), 1.0, SINGLE)
    if dtype.kind == "b":
        return _test(lambda x: x != 0, column, 0.0)
    if dtype.kind == "i" and not np.can_cast(column.dtype, dtype):
        # C leaves the result open for NaN and beyond the type's range, so such values have no class.
        return _single(column).then(partial(_truncated, float(np.iinfo(dtype).max)), dtype, None)
    return replace(column, dtype=dtype)


def _truncated(most: float, values: Array) -> Array:
    return np.where(abs(values) < most, np.trunc(values), np.copysign(np.inf, values))


def _single(column: Any) -> Column:
    if isinstance(column, np.generic):
        raise Untraceable("is given a column that is always the same")
    refuse_mixes([column], "an operator that is not linear")
    return column


def _test(test: Callable[[Array], Array], column: Any, *edges: float) -> Column:
    """A column of truths, which change only at these values."""
    edge = np.array(edges, np.float64)
    with np.errstate(all="ignore"):
        jumps = np.append(below(edge), edge)
        changes = test(jumps) != test(np.nextafter(jumps, np.inf))
    return _single(column).then(test, TRUTH, flat, jumps[changes])


def _stepwise(function: Callable[..., Array], operands: Any, dtype: np.dtype) -> Column:
    if not is_stepwise(operands):
        raise Untraceable("combines several columns, or one column with itself")
    return stepwise(function, operands, dtype).then(np.asarray, dtype)


def _combined(function: Callable[..., Any], *operands: Any) -> Column:
    """Arithmetic that no function of one column with a constant can say, as a formula."""
    if any(isinstance(one, str) or one.dtype.kind == "O" for one in operands):
        raise Untraceable("computes with text")
    try:
        return Computed(**vars(combined(function, *operands)))
    except NoFormula as error:
        raise Untraceable(*error.args) from None


def guards_of(node: Node, values: Mapping[str, Array]) -> Columns:
    """Guards for the values on which an operator raises or gives NaN, even where its output is dropped later."""
    made = values[node.outputs[0]]
    if node.operator == "Binarizer":
        return [column.guard() for column in made.flat]
    if node.operator == "OneHotEncoder" and node.get("zeros") == 0:
        return [column.guard() for column in made[..., 0].flat]
    if node.operator != "Mul" or not is_traced(made):
        return []
    triples = np.broadcast(made, *(values[name] for name in node.inputs))
    zeroed = (one for product, *factors in triples if isinstance(product, np.generic) for one in factors)
    return [_single(column).checked(False).guard() for column in zeroed if not isinstance(column, np.generic)]


def as_category(column: Column, members: Array, only_whole: bool) -> Column:
    """A column of codes, which trees test for these members."""
    places = _positions(column, members.astype(column.dtype))
    codes = column.looked_up((), lambda x: np.where(only_whole & (x % 1 > 0), np.inf, x), column.dtype)
    return replace(codes, levels=places.levels, keys=places.keys)


@OPERATORS.named("Cast")
def _cast(node: Node, tensor: Array) -> Array:
    if (dtype := TYPES.get(node.get("to"))) is None:
        raise Untraceable("converts to a type that xlogic does not follow")
    if is_traced(tensor):
        return each(partial(cast, dtype=dtype), tensor)
    if (dtype.kind == "O") != (tensor.dtype == TEXT):
        raise Untraceable("converts between text and numbers")
    return tensor if dtype.kind == "O" else tensor.astype(dtype)


def line_of(operator: str, left: Any, right: Any) -> tuple[Any, Callable[[Array], Array], float]:
    """Arithmetic with one constant: the other operand, the function of it, and that function's slope."""
    is_first = isinstance(left, np.generic)
    number, operand = (left, right) if is_first else (right, left)
    if not isinstance(number, np.floating) or (is_first and operator == "Div"):
        raise Untraceable("is not arithmetic between one column and a constant float")
    slope: Any = {"Add": 1.0, "Sub": -1.0 if is_first else 1.0, "Mul": number, "Div": 1 / np.float64(number)}[operator]
    require_sound(np.isfinite([number, slope]).all(), f"its {operator} has a constant that gives no finite numbers")
    ufunc = ARITHMETIC[operator]

    def function(values: Array) -> Array:
        return ufunc(number, values.astype(number.dtype)) if is_first else ufunc(values.astype(number.dtype), number)

    return operand, function, float(slope)


def _computed(operator: str, left: Any, right: Any) -> Any:
    require_sound(left.dtype == right.dtype, f"its {operator} has operands of two types")
    if is_stepwise((left, right)) and left.dtype.kind == "f":
        return _stepwise(ARITHMETIC[operator], (left, right), left.dtype)
    # A ratio may be infinite, which only a formula hands on.
    has_formula = any(isinstance(getattr(one, "source", None), Defined) for one in (left, right))
    if has_formula or (not isinstance(right, np.generic) and (operator == "Div" or not isinstance(left, np.generic))):
        if left.dtype.kind != "f" and operator == "Div":
            raise Untraceable("divides whole numbers")
        if operator == "Mul" and any(getattr(one, "is_reciprocal", False) for one in (left, right)):
            raise Untraceable("multiplies by 1 / x, which onnxruntime may turn into a division", "divide by x")
        made = _combined(ARITHMETIC[operator], left, right)
        return replace(made, is_reciprocal=operator == "Div" and isinstance(left, np.generic) and left == 1)  # type: ignore[call-arg]
    column, function, slope = line_of(operator, left, right)
    if not slope and isinstance(column, Column):
        return column.then(function, column.dtype)
    if isinstance(column, Computed):
        shifts = abs(slope) * column.shifts + abs(float(function(np.zeros(1))[0]))
        column = replace(column, shifts=shifts, roundings=column.roundings + 1)
    return affine(column, function, slope, column.dtype)


@OPERATORS.named(*ARITHMETIC)
def _arithmetic(node: Node, left: Array, right: Array) -> Array:
    def computed(*operands: Any) -> Any:
        numbers = [one for one in operands if isinstance(one, np.floating)]
        if len(numbers) == 2:
            return ARITHMETIC[node.operator](numbers[0], numbers[1])
        # Exporters make a constant for each row out of any column times 0. See `guards_of`.
        return numbers[0] if node.operator == "Mul" and numbers == [0] else _computed(node.operator, *operands)

    return each(computed, left, right)


@OPERATORS.named("Sqrt")
def _root(node: Node, tensor: Array) -> Array:
    return each(partial(_combined, np.sqrt), tensor) if is_traced(tensor) else np.asarray(np.sqrt(tensor))


@OPERATORS.named(*FORMULAS)
def _formula(node: Node, *tensors: Array) -> Array:
    if len(tensors) > 2:
        raise Untraceable("has more than two inputs")
    return each(partial(_combined, FORMULAS[node.operator]), *tensors)


@OPERATORS.named("ReduceProd")
def _reduce_product(node: Node, tensor: Array, axes: Array | None = None) -> Array:
    """PolynomialFeatures is written this way."""

    def product(line: list[Any]) -> Any:
        if len(line) > MOST_FACTORS:
            raise Untraceable(f"multiplies more than {MOST_FACTORS} columns, in an order that depends on the processor")
        return reduce(partial(_computed, "Mul"), line)

    return along(product, tensor, only_axis(node, axes), node.get("keepdims", default=1))


@OPERATORS.named("ConstantOfShape")
def _constant_like(node: Node, tensor: Array | None) -> Array:
    """It is given the tensor whose shape it takes, since a traced tensor has no number of rows."""
    if tensor is None or not is_traced(tensor):
        raise Untraceable("does not take its shape from the rows")
    value = node.get("value", default=np.zeros(1, SINGLE)).flat[0]
    return each(lambda column: column_of(value, [column]), tensor)


@OPERATORS.named("Neg")
def _negation(node: Node, tensor: Array) -> Array:
    return each(lambda column: affine(column, np.negative, -1.0, column.dtype), tensor)


@OPERATORS.named("Scaler")
def _scaler(node: Node, tensor: Array) -> Array:
    def scaled(column: Any, offset: np.float32, scale: np.float32) -> Any:
        dtype = column.dtype if column.dtype.kind == "f" else SINGLE
        shifted = _computed("Sub", cast(column, dtype), dtype.type(offset))
        return cast(_computed("Mul", shifted, dtype.type(scale)), SINGLE)

    return each(scaled, _matrix(tensor), node.attributes["offset"], node.attributes["scale"])


def _matrix(tensor: Array) -> Array:
    if not is_traced(tensor) or tensor.ndim != 2:
        raise Untraceable("is not given a table with a row for each case")
    return tensor


@OPERATORS.named("Clip")
def _clip(node: Node, tensor: Array, low: Array | None = None, high: Array | None = None) -> Array:
    low, high = node.get("min", default=low), node.get("max", default=high)
    ends = -np.inf if low is None else constant(low).item(), np.inf if high is None else constant(high).item()
    return each(lambda column: affine(_single(column), lambda x: np.clip(x, *ends), 1.0, column.dtype, ends), tensor)


@OPERATORS.named(*COMPARISONS)
def _comparison(node: Node, left: Array, right: Array) -> Array:
    ufunc = COMPARISONS[node.operator]

    def compared(first: Any, second: Any) -> Column:
        if isinstance(first, str) or isinstance(second, str):
            text, column = (first, second) if isinstance(first, str) else (second, first)
            return _positions(column, np.array([text], TEXT)).then(lambda places: places == 0, TRUTH)
        if isinstance(second, np.number):
            return _test(lambda x: ufunc(x, np.float64(second)), first, float(second))
        if isinstance(first, np.number):
            return _test(lambda x: ufunc(np.float64(first), x), second, float(first))
        return (
            _stepwise(ufunc, (first, second), TRUTH)
            if is_stepwise((first, second))
            else _combined(ufunc, first, second)
        )

    return each(compared, left, right)


@OPERATORS.named("Not")
def _not(node: Node, tensor: Array) -> Array:
    return each(partial(_test, np.logical_not), tensor)


@OPERATORS.named("IsNaN")
def _is_nan(node: Node, tensor: Array) -> Array:
    return each(partial(_test, np.isnan), tensor)


@OPERATORS.named("Binarizer")
def _binarizer(node: Node, tensor: Array) -> Array:
    edge = float(node.get("threshold", default=0.0))
    return each(lambda one: replace(_test(lambda x: x > edge, _single(one).checked(False), edge), dtype=SINGLE), tensor)


@OPERATORS.named("Imputer")
def _imputer(node: Node, tensor: Array) -> Array:
    fills = node.get("imputed_value_floats", "imputed_value_int64s")
    marker = float(node.get("replaced_value_float" if fills.dtype.kind == "f" else "replaced_value_int64", default=0))

    def imputed(column: Any, fill: np.number) -> Column:
        column = replace(_single(column), turns=column.cuts(np.array([below(marker), marker])))
        is_gap = (lambda x: x != x) if np.isnan(marker) else (lambda x: x == marker)
        return replace(column.filled(is_gap, np.array([fill], np.float64)), raw=column.raw and np.isnan(marker))

    return each(imputed, _matrix(tensor), fills if len(fills) == tensor.shape[1] else fills[:1])


@OPERATORS.named("Where")
def _where(node: Node, *tensors: Array) -> Array:
    def chosen(test: Any, first: Any, second: Any) -> Column:
        columns = [_single(one) for one in (first, second) if not isinstance(one, str | np.generic)]
        if is_stepwise((test, first, second)) and not isinstance(first, str) and not isinstance(second, str):
            return _stepwise(np.where, (test, first, second), first.dtype)
        if len(columns) != 1 or not isinstance(test, Column) or test.source != columns[0].source:
            return _combined(np.where, test, first, second)
        keeps = columns[0] is first
        return _replaced(columns[0], test, keeps, second if keeps else first)

    return each(chosen, *tensors)


def _replaced(column: Column, test: Column, keeps: bool, value: Any) -> Column:
    """The column where the truth of `test` is `keeps`, and elsewhere a constant. An imputer is written this way."""
    is_text, slope = column.dtype.kind == "O", column.slope
    fill = np.array([value], object if is_text else np.float64)

    def choose(values: Array, own: Array, other: Any) -> Array:
        return np.where((test.numbers(values) != 0) == keeps, own, other)

    def apply(values: Array) -> Array:
        return np.where(np.isinf(test.numbers(values)), np.inf, choose(values, column.apply(values), fill))

    if is_text:  # The levels that are replaced are spellings of a missing value.
        return replace(column, apply=apply, marks=(*column.marks, *(test.levels or ())))
    return replace(
        column,
        apply=apply,
        traced=lambda symbols: np.where((test.traced(symbols) != 0) == keeps, column.traced(symbols), fill),
        slope=slope and (lambda values: choose(values, slope(values), 0.0)),
        turns=np.union1d(column.turns, test.turns),
        levels=test.levels if column.levels is None else column.levels,
        raw=False,
    )


@OPERATORS.named("ArgMax")
def _arg_max(node: Node, tensor: Array) -> Array:
    """Bins are written as the first of several comparisons that holds."""
    if node.get("select_last_index"):
        raise Untraceable("takes the last of equal values")

    def first(*values: Array) -> Array:
        return np.where(np.isnan(values).any(axis=0), np.inf, np.argmax(values, axis=0))

    axis, keeps_axis = node.get("axis", default=0), node.get("keepdims", default=1)
    return along(lambda columns: _stepwise(first, columns, WHOLE), tensor, axis, keeps_axis)


@OPERATORS.named("ReduceSum")
def _reduce_sum(node: Node, tensor: Array, axes: Array | None = None) -> Array:
    """Infrequent levels are written as a sum of flags."""

    def total(*values: Array) -> Array:
        # Only flags surely add up to the same in any order.
        return np.where(np.isin(values, (0, 1)).all(axis=0), np.sum(values, axis=0), np.inf)

    keeps_axis = node.get("keepdims", default=1)
    return along(lambda line: _stepwise(total, line, line[0].dtype), tensor, only_axis(node, axes), keeps_axis)


def _positions(column: Any, keys: Array) -> Column:
    """A column read as a category: each value's position among the keys, or else their number."""
    column, known = _single(column), keys.tolist()
    require_sound((keys.dtype == TEXT) == (column.dtype.kind == "O"), "it looks up text among numbers, or the reverse")
    places = {"nan" if is_missing(key) else key: place for place, key in enumerate(known)}
    require_sound(len(places) == len(known), "an encoder lists a level twice")
    real = [place for key, place in places.items() if key != "nan"]
    stored = [known[place] for place in real]
    levels = stored if column.raw or keys.dtype == TEXT else [plain(key) for key in keys[real]]
    if column.levels is None and column.slope is not flat:
        # The keys are the raw levels themselves if the operators so far, such as casts, leave them as they are.
        is_named = column.apply(np.array(levels, object)).tolist() == stored
        column = replace(column, raw=True) if is_named else replace(column, raw=False).keyed(stored)

    def lookup(values: Array) -> Array:
        return np.array([places.get("nan" if v != v else v, len(known)) for v in values.tolist()], float)

    return column.looked_up(levels, lookup)


def table_of(node: Node) -> tuple[Array, Array]:
    """The keys of a LabelEncoder, and its output for each key and then for any other value."""
    keys = node.get("keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
    values = node.get("values_strings", "values_int64s", "values_floats", "values_tensor")
    if keys is None:
        raise Untraceable("is of the first version", "export the model with the current skl2onnx")
    name, usual = {"T": ("string", "_Unused"), "f": ("float", -0.0)}.get(values.dtype.kind, ("int64", -1))
    require_sound(keys.shape == values.shape == (keys.size,), "an encoder's keys and values differ in number")
    default = np.array(node.get("default_tensor", f"default_{name}", default=usual), values.dtype).reshape(1)
    return keys, np.concatenate([values, default])


def encoded(keys: Array, outputs: Array, tensor: Array) -> Array:
    """A constant after a LabelEncoder."""
    places = {key: place for place, key in enumerate(keys.tolist())}
    return outputs[[places.get(key, -1) for key in tensor.ravel().tolist()]].reshape(tensor.shape)


@OPERATORS.named("LabelEncoder")
def _label_encoder(node: Node, tensor: Array) -> Array:
    keys, outputs = table_of(node)
    if not is_traced(tensor):
        return encoded(keys, outputs, tensor)
    is_text = outputs.dtype == TEXT
    dtype, table = np.dtype(object) if is_text else outputs.dtype, outputs.astype(object if is_text else np.float64)
    return each(lambda column: _positions(column, keys).then(lambda at: table[at.astype(int)], dtype), tensor)


@OPERATORS.named("OneHotEncoder")
def _one_hot_encoder(node: Node, tensor: Array) -> Array:
    keys = node.get("cats_strings", "cats_int64s")
    require_room(tensor.size * len(keys))

    def flags(column: Any) -> list[Column]:
        places = _positions(column if keys.dtype == TEXT else cast(column, WHOLE), keys)
        if not node.get("zeros", default=1):
            places = places.then(lambda at: np.where(at == len(keys), np.inf, at), float)
        return [places.then(partial(np.equal, k), SINGLE) for k in range(len(keys))]

    return tensor_of((flag for some in each(flags, tensor).flat for flag in some), (*tensor.shape, len(keys)))


@OPERATORS.named("FeatureVectorizer")
def _feature_vectorizer(node: Node, *tensors: Array) -> Array:
    if [tensor.size for tensor in map(_matrix, tensors)] != node.attributes["inputdimensions"].tolist():
        raise Untraceable("pads or cuts its inputs")
    return each(partial(cast, dtype=SINGLE), MOVES["Concat"](node, *tensors))


@OPERATORS.named("MatMul")
def _projection(node: Node, tensor: Array, weights: Array) -> Array:
    """A product before the estimator's own, as for principal components."""
    columns: Columns = _matrix(tensor)[0].tolist()
    require_sound(constant(weights).shape[:-1] == (len(columns),), "its weights and its columns differ in number")
    require_sound(weights.dtype.kind == "f" and np.isfinite(weights).all(), "a weight is not a finite number")
    coarse, center = weights.dtype == SINGLE or any(column.coarse for column in columns), np.zeros(len(columns))
    return tensor_of(projected(columns, weights.T.astype(float), center, weights.dtype, "an ONNX MatMul", coarse))

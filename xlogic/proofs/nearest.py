"""The claim that no allowed row of the wanted class costs less than a bound."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xlogic.arrays import Bools, below
from xlogic.problem.boxes import cell_box
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.proofs.checker import ONE, Json
from xlogic.proofs.form import box_of
from xlogic.proofs.margins import aimed, margin_of
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.rows import Claim, about, counted, flip_of, groups_of
from xlogic.queries.context import QueryContext, weights_of
from xlogic.queries.costs import distance_factors
from xlogic.queries.counterfactual import Question, Request, capped, question_of
from xlogic.queries.moves import Moves
from xlogic.results.obligations import IsNearest

ROUNDING = 1e-9  # As a share of a cost, this is more than adding it up in floating point can lose.


def nearest_claim(context: QueryContext, obligation: IsNearest, prover: Prover) -> Claim:
    _, request, point, least, row_cost, avoided = obligation
    question = question_of(_cut_at_bounds(context, request), request, counts_changes=bool(avoided))
    context, grouped = question.moves.context, question.grouped
    target = None if request.target is None or question.leaves else context.labels.index(request.target)
    words = "of another class" if target is None else f"predicted {prover.named(target)}"

    def within(amount: float, problem: Problem) -> tuple[Sought, Problem]:
        problem = _unlike(question, capped(question, problem, request.max_changes), avoided)
        said = f"{words} that the allowed changes reach" + f" at a cost of {amount} or less" * bool(amount < np.inf)
        box, budget, limited = _affordable(question, problem, amount, prover)
        return Sought(said, context.model, box, budget, counted(grouped, context.level.names)), limited

    is_whole = question.norm.terms.whole and question.norm.order == 1
    budget = _just_below(least, is_whole, request.cost != "l1" or bool(request.margin))
    problem, paid, of_margin = grouped.problem, row_cost * (1 if is_whole else 1 + ROUNDING), {}
    if question.margin:
        problem, aims = aimed(question, partial(within, budget), prover)
        of_margin = {"margin": margin_of(question, request.margin, aims, point, prover)}
    sought, limited = within(budget, problem)
    claim = about("nearest", context, prover) | {
        **of_margin,
        "target": target,
        "moves": box_of(context.model, _without_steps(question.moves)),
        "point": None if point is None else prover.one(*within(paid, problem), point),
        "budget": float(budget) if np.isfinite(budget) else None,
        "proofs": prover.none(sought, grouped.oracle if limited is grouped.problem else context.open(limited)),
    }
    units = [[v, float(question.moves.space.unit[v])] for v in _stepped(question.moves)]
    groups = groups_of(context) if len(grouped.groups) else None
    stated = {"units": units, "groups": groups, "unlike": list(avoided)}
    claim |= {key: value for key, value in stated.items() if value}
    claim |= {} if request.max_changes is None else {"max_changes": int(request.max_changes)}
    return context.model, claim | _prices(question, request)


def fewest_changes(context: QueryContext, size: int, excluded: list[int], prover: Prover) -> Claim:
    """No row of another class changes fewer groups than this, none of them excluded."""
    grouped, moves = context.counting, flip_of(context, excluded).box
    box = np.append(moves, grouped.problem.space.open[len(moves) :])
    words = f"of another class that the allowed changes reach with fewer than {size} of them"
    sought = Sought(words, context.model, box, Budget(grouped.cost(), size - 1), counted(grouped, context.level.names))
    claim = about("nearest", context, prover) | {"target": None, "moves": box_of(context.model, moves), "point": None}
    claim |= {"groups": groups_of(context), "weights": [1.0] * len(context.level), "budget": size - 1.0}
    return context.model, claim | {"proofs": prover.none(sought, grouped.oracle)}


def _cut_at_bounds(context: QueryContext, request: Request) -> QueryContext:
    """With a cut at each `min` and `max`, the cells that are allowed say those too."""
    limits = {context.layout.index[name]: own for name, own in (request.limits or {}).items()}
    ends = {
        v: np.array([below(np.float64(own.get("min", np.nan))), own.get("max", np.nan)]) for v, own in limits.items()
    }
    cuts = {v: some[np.isfinite(some)] for v, some in ends.items() if np.isfinite(some).any()}
    return context.finer(cuts) if cuts else context


def _stepped(moves: Moves) -> list[int]:
    space, own = moves.space, moves.context.space
    return np.flatnonzero((space.unit != own.unit) | ((space.anchor != own.anchor) & (own.unit == 0))).tolist()


def _without_steps(moves: Moves) -> Bools:
    """The allowed cells, and those among them that hold no step. The claim states the steps in fewer words."""
    space, box, far = moves.context.space, moves.box.copy(), np.full(len(moves.space), np.inf)
    is_between = space.open & ~space.limited(-far, far, moves.space.unit, moves.space.anchor).open
    for v in _stepped(moves):
        own = box[space.grid.cells(v)]
        is_inner = np.logical_or.accumulate(own[:-1]) & np.logical_or.accumulate(own[-2::-1])[::-1]
        own[:-1] |= is_inner & is_between[space.grid.cells(v)][:-1]
    return box


def _unlike(question: Question, problem: Problem, avoided: Sequence[Sequence[str]]) -> Problem:
    """The problem in which, of each of some sets of groups, one stays as it is. It is said of the groups' variables."""
    grouped, level, grid = question.grouped, question.moves.context.level, problem.space.grid
    for names in avoided:
        variables = grouped.groups.variables[level.groups(names, "features")]
        stays = list(cell_box(grouped.cells[variables], grid).items())
        problem = problem.obeying([{v: ~cells for v, cells in stays[:k]} | dict([one]) for k, one in enumerate(stays)])
    return problem


def _just_below(least: float, is_whole: bool, is_rounded: bool) -> float:
    """The greatest budget that is known not to suffice."""
    if is_whole or least == np.inf or least * ONE < 2**20:  # The checker rounds so small a cost to nothing, or nearly.
        return least - 1
    return least * (1 - ROUNDING) if is_rounded else float(np.nextafter(least, -1))


def _affordable(question: Question, problem: Problem, amount: float, prover: Prover) -> tuple[Bools, Budget, Problem]:
    """A bound on a norm as a box, a budget for a sum, and a problem whose values may be limited too."""
    (terms, order), space, box = question.norm, problem.space, question.box
    if order == 1 or not 0 <= amount < np.inf:
        return box, Budget(terms, amount), problem
    if order == 2:
        if problem.continuous.any():
            prover.require_checker("no linear formula bounds a sum of squares inside cells")
        return box, Budget(Cost(terms.least(space) ** 2, 0 * terms.rates, terms.origin), amount**2), problem
    box = box & (terms.least(space) <= amount)
    if problem.continuous.any():
        origin = np.nan_to_num(terms.origin)
        reach = np.divide(amount, terms.rates, out=np.full(len(space), np.inf), where=terms.rates > 0)
        # The checker leaves no more than this, which is rounded outwards.
        low, high = (
            origin - reach * (1 + 1e-12) - abs(origin) * 1e-15,
            origin + reach * (1 + 1e-12) + abs(origin) * 1e-15,
        )
        problem = replace(problem, space=space.limited(low, high, space.unit, space.anchor))
    return box & problem.space.open, Budget(), problem


def _prices(question: Question, request: Request) -> Json:
    context = question.moves.context
    if request.cost == "l0":
        return {"cost": "l0", "weights": weights_of(request.weights, context.level.names).tolist()}
    if request.cost == "quantile":
        fees, grid = np.nan_to_num(question.norm.terms.fees), context.space.grid
        return {"cost": "table", "weights": [fees[grid.cells(v)].tolist() for v in range(len(context.row))]}
    return {"cost": request.cost, "weights": np.transpose(distance_factors(context, request.weights)).tolist()}

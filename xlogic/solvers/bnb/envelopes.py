"""Sums with curves: at each node, each curve is replaced by a line that lies above it wherever its argument can be.

This is spatial branch and bound. For a sum  S(x) + sum_k g_k(A_k(x)) >= 0  with rising curves g_k, the leaves of a node
confine each argument A_k to an interval. On it g_k(a) <= slope_k * a + intercept_k, so every witness in the node has

    S(x) + sum_k slope_k * A_k(x) + sum_k intercept_k >= 0,

which is a plain sum, and the rest of the search takes it for one. Any slope is valid, given the least intercept that
goes with it. The one chosen is that of the curve's concave envelope at the argument of the last decoded point. Curves
are read as staircases (`model.curves`), so the intercept is a maximum over the corners of steps.

Intervals shrink as variables are split, and the lines close in on the curves. Where it is the gap between a line and
its curve that keeps a node open, that curve's steps are split instead. A child need not force its argument onto its
own steps: its line holds for the points whose argument is there, and its sibling answers for the others.

Each argument has a row of weights after those of the disjunct's sums. A sum's own row holds S + sum_k slope_k * A_k.
"""

import numpy as np

from xlogic.arrays import Array
from xlogic.compiled import inlined, signed
from xlogic.solvers.bnb.state import NONE, Record, State

MOST_TURNS = 8  # Each turn of a line finds a new corner of the envelope. Few are needed, and any line is valid.
# A curve is split if the gaps between lines and curves at the decoded point exceed this share of the node's own,
# bound - floor. At 0.5 hard proofs take half as long again, and at 2 over five times as long.
SPLIT = 1.0


@inlined
def has_curves(s: State) -> bool:
    disjunct = s.disjuncts[s.progress[0].disjunct]
    return disjunct.rows > disjunct.sums


@inlined
def reset_lines(s: State) -> None:
    """At the root each curve is bounded by its highest value, which the sum's constant includes."""
    disjunct = s.progress[0].disjunct
    for row in range(len(s.lines)):
        line, curve = s.lines[row, 0], s.curves[disjunct, row]
        line.slope, line.intercept, line.touching = 0.0, 0.0, np.nan
        line.first_step, line.end_step = curve.first_step, curve.end_step


@inlined
def confine(s: State, node: Record) -> bool:
    """Find each argument's interval and steps. Returns False if some sum fails even with each at its highest."""
    progress, disjunct = s.progress[0], s.disjuncts[s.progress[0].disjunct]
    node.quantum = 0.0
    for j in range(disjunct.sums):
        s.surplus[j] = 0.0
    for row in range(disjunct.sums, disjunct.rows):
        line, low, high = s.lines[row, progress.depth], 0.0, 0.0
        for t in range(node.first_tree, node.end_tree):
            least, most = np.inf, -np.inf
            for leaf in range(s.trees[t].first_leaf, s.trees[t].end_leaf):
                least, most = min(least, s.weights[row, leaf]), max(most, s.weights[row, leaf])
            low, high = low + least, high + most
        curve = s.curves[progress.disjunct, row]
        line.low, line.touching = low, (low + high) / 2 if np.isnan(line.touching) else line.touching
        # The margin lets a witness lie on a step somewhat below its argument's, if the checker counts it so.
        line.first_step = max(line.first_step, _step_at(s.steps, curve, low - 2 * curve.margin))
        line.end_step = min(line.end_step, _step_at(s.steps, curve, high) + 1)
        if line.first_step >= line.end_step:
            return False
        s.surplus[curve.owner] += s.steps[line.end_step - 1].most
    progress.work += (disjunct.rows - disjunct.sums) * signed(node.end_leaf - node.first_leaf)
    for j in range(disjunct.sums):
        total = s.sums[progress.disjunct, j]
        if total.curved and s.surplus[j] + _straight_part(s, node, j) + total.constant + total.margin < 0:
            return False
    return True


@inlined
def _straight_part(s: State, node: Record, j: int) -> float:
    """The most that a sum's own weights can add up to."""
    progress, disjunct, high = s.progress[0], s.disjuncts[s.progress[0].disjunct], 0.0
    for t in range(node.first_tree, node.end_tree if s.sums[progress.disjunct, j].weighted else node.first_tree):
        most = -np.inf
        for leaf in range(s.trees[t].first_leaf, s.trees[t].end_leaf):
            weight = s.weights[j, leaf]
            for row in range(disjunct.sums, disjunct.rows):
                is_own = s.curves[progress.disjunct, row].owner == j
                weight -= is_own * s.lines[row, progress.depth].slope * s.weights[row, leaf]
            most = max(most, weight)
        high += most
    return high


@inlined
def _step_at(steps: Array, curve: Record, argument: float) -> int:
    """The last step that starts below an argument."""
    low, high = signed(curve.first_step), signed(curve.end_step) - 1
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if steps[middle].start < argument else (low, middle - 1)
    return low


@inlined
def draw_lines(s: State, node: Record) -> None:
    """Give each curve its line, and bring the weights into step. The messages stay valid, since any messages are."""
    progress, disjunct = s.progress[0], s.disjuncts[s.progress[0].disjunct]
    for j in range(disjunct.sums):
        s.lines[j, progress.depth].intercept = 0.0
    for row in range(disjunct.sums, disjunct.rows):
        line, curve = s.lines[row, progress.depth], s.curves[progress.disjunct, row]
        before, j = line.slope, curve.owner
        _touch_envelope(s.steps, line, curve.steepest)
        s.lines[j, progress.depth].intercept += line.intercept
        change, multiplier = line.slope - before, s.multipliers[j, progress.depth]
        for leaf in range(node.first_leaf, node.end_leaf):
            s.weights[j, leaf] += change * s.weights[row, leaf]
            s.leaves[leaf].adjusted += multiplier * change * s.weights[row, leaf]
        progress.work += signed(node.end_leaf - node.first_leaf) + signed(line.end_step - line.first_step)


@inlined
def _touch_envelope(steps: Array, line: Record, steepest: float) -> None:
    """Find the edge of the corners' upper hull that spans `touching`, by turning a chord onto the corner above it."""
    left, right = signed(line.first_step), signed(line.end_step) - 1
    for _ in range(MOST_TURNS):
        width = max(steps[right].start, line.low) - max(steps[left].start, line.low)
        line.slope = min((steps[right].most - steps[left].most) / width, steepest) if width > 0 else 0.0
        line.intercept, corner = -np.inf, left
        for step in range(line.first_step, line.end_step):
            height = steps[step].most - line.slope * max(steps[step].start, line.low)
            if height > line.intercept:
                line.intercept, corner = height, signed(step)
        if not left < corner < right:
            break
        left, right = (corner, right) if steps[corner].start <= line.touching else (left, corner)


@inlined
def _argument(s: State, node: Record, row: int) -> float:
    """A curve's argument at the measured point."""
    argument = 0.0
    for t in range(node.first_tree, node.end_tree):
        if s.trees[t].reached != NONE:
            argument += s.weights[row, s.trees[t].reached]
    return argument


@inlined
def clears_curves(s: State, node: Record) -> bool:
    """Whether the measured point still satisfies every sum beyond doubt with the curves in place of their lines."""
    progress, disjunct = s.progress[0], s.disjuncts[s.progress[0].disjunct]
    for j in range(disjunct.sums):
        surplus = s.surplus[j]
        for row in range(disjunct.sums, disjunct.rows):
            line, curve = s.lines[row, progress.depth], s.curves[progress.disjunct, row]
            if curve.owner == j:
                argument = _argument(s, node, row)
                least = s.steps[_step_at(s.steps, curve, argument - 2 * curve.margin)].least
                surplus += least - line.slope * argument - line.intercept
        if s.sums[progress.disjunct, j].curved and surplus < 2 * s.sums[progress.disjunct, j].margin:
            return False
    return True


@inlined
def follow_point(s: State, node: Record) -> None:
    """Aim the next lines at the measured point, and note how far each is above its curve there."""
    progress, disjunct = s.progress[0], s.disjuncts[s.progress[0].disjunct]
    for row in range(disjunct.sums, disjunct.rows):
        line, curve = s.lines[row, progress.depth], s.curves[progress.disjunct, row]
        line.touching = _argument(s, node, row)
        step = min(max(_step_at(s.steps, curve, line.touching), line.first_step), line.end_step - 1)
        gap = line.slope * max(s.steps[step].start, line.low) + line.intercept - s.steps[step].most
        line.gap, line.step = gap * (gap > curve.slight) * s.multipliers[curve.owner, progress.depth], step


@inlined
def choose_curve(s: State, node: Record) -> bool:
    """Whether to split the steps of a curve, and not a variable. If so, `node.curve` is its row."""
    progress, disjunct = s.progress[0], s.disjuncts[s.progress[0].disjunct]
    total, widest, node.curve = 0.0, 0.0, NONE
    for row in range(disjunct.sums, disjunct.rows):
        line = s.lines[row, progress.depth]
        if line.first_step < line.step < line.end_step - 1:  # A split at an end would only shave off one step.
            total += line.gap
            if line.gap > widest:
                widest, node.curve = line.gap, row
    if node.curve == NONE or not total > SPLIT * (node.bound - node.floor):
        node.curve = NONE
        return False
    node.split_first = s.lines[node.curve, progress.depth].step
    return True


@inlined
def inherit_lines(s: State, node: Record, is_first_side: bool) -> None:
    """Copy a node's lines to its child. If it split a curve, the higher steps go first, as the more promising."""
    depth = s.progress[0].depth
    for row in range(len(s.lines)):
        s.lines[row, depth + 1] = s.lines[row, depth]
    if depth and node.curve != NONE:
        line = s.lines[node.curve, depth + 1]
        if is_first_side:
            line.first_step = node.split_first
        else:
            line.end_step = node.split_first

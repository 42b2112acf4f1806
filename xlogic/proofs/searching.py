"""Finding a row of a domain. The checker checks the row, so nothing here needs to be trusted."""

from xlogic.proofs.checker import Box, Judge, Point, Question, World, choices, lies_in


class SearchingJudge(Judge):
    """A judge that always decides whether a domain is empty, given time."""

    def row_in(self, world: World, box: Box) -> Point | None:
        """Backtracking, with propagation, over the boxes of each constraint."""
        question = Question(world, box)
        start = question.propagated(question.box, question.constraint_trees())
        trail = [iter([start] if all(start[0].values()) else [])]
        while trail:
            if (chosen := next(trail[-1], None)) is None:
                trail.pop()
                continue
            box, constraints = chosen
            unmet = [
                k for k, constraint in enumerate(constraints) if not any(lies_in(box, leaf.box) for leaf in constraint)
            ]
            if not unmet:
                return world.row_at(box)
            trail.append(choices(question, box, constraints, min(unmet, key=lambda k: len(constraints[k]))))
        return None

"""Claims about a score: its range, and the gap that some features can make in it."""

from dataclasses import replace

import numpy as np

from xlogic.arrays import Floats
from xlogic.model.ensembles import Ensemble
from xlogic.model.network import Network
from xlogic.model.scoring import FORMS, Scorer
from xlogic.problem.builder import class_lost
from xlogic.problem.leads import Lead
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Problem, Sum
from xlogic.problem.sums import added, shifted
from xlogic.proofs.checker import Json
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import refuse
from xlogic.proofs.rows import Claim, example_in
from xlogic.render.values import as_json
from xlogic.results.obligations import GapAtMost, ScoreWithin
from xlogic.solvers import open_oracle
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Sat

WIDE = Options(whole_domain=True)
MOST_TANGENTS = 60
CURVE_STEPS = 3e-3  # The checker reads a curve as a staircase, so it proves no bound that is nearer than a few steps.
TOO_NEAR = "the score comes within rounding of its limit, which the checker cannot replay; leave a little room"


class Stated:
    """A score as the checker knows it: a link, in closed form, of one sum of the model that the certificate holds."""

    def __init__(self, model: ModelOnDomain, scorer: Scorer, own: ModelOnDomain, prover: Prover) -> None:
        prover.require_checker("no formula states a score's link; save a certificate instead")
        if scorer.is_softmax or not scorer.shape or not scorer.origin or scorer.origin[0] is not own.coarse:
            refuse("the checker knows only a score that is a line, a logistic curve or exp of one of the model's sums")
        if isinstance(own.coarse, Network):
            refuse("the checker knows no bound on the score of a neural network")
        self.scorer, self.shape, self.form = scorer, scorer.shape, FORMS[scorer.shape.kind]
        self.model = ModelOnDomain(own.coarse, model.layout, model.domain, model.row, model.cuts)
        # The checker allows for the rounding of all the model's scores, and not only of this one.
        self.margin = max(total.margin for total in self.model.not_class(0).sums)
        self.error = (
            self.shape.error + scorer.relative + scorer.absolute + 1e-11
        )  # That covers the checker's own floats.

    @property
    def json(self) -> Json:
        scorer, (kind, slope, intercept, _) = self.scorer, self.shape
        assert scorer.origin
        about = {"measure": scorer.measure, "target": as_json(scorer.target), "method": scorer.method}
        return about | {
            "sum": scorer.origin[1],
            "sign": 2 * scorer.label - 1,
            "link": [kind, slope, intercept, self.error],
        }

    def raw_of(self, score: float) -> float:
        with np.errstate(all="ignore"):
            inverse = float(self.form.inverse(np.clip(score, self.form.low, self.form.high)))
        return (inverse - self.shape.intercept) / self.shape.slope

    def score_of(self, raw: float) -> float:
        return float(self.form.curve(self.shape.slope * raw + self.shape.intercept))


def scores(obligation: ScoreWithin, own: ModelOnDomain, prover: Prover) -> Claim:
    """A range's own ends are reached, so those that are certified lie a rounding error further out."""
    model, scorer, limits, points, refuted = obligation
    stated, is_range = Stated(model, scorer, own, prover), len(points) == 2
    claim: Json = {"kind": "scores", "score": stated.json, "refuted": refuted, "limits": [], "raws": [], "proofs": []}
    for sign, limit in zip((-1, 1), limits, strict=True):
        problem = (model.is_class if sign > 0 else model.not_class)(scorer.label)
        lead = Lead(scorer, sign, [one for one in problem.disjuncts[0] if not one.of_domain])
        slack = stated.margin + lead.blur(problem)
        if is_range:
            room = 3 * (lead.margin + slack) + CURVE_STEPS * problem.curved
            limit = stated.score_of(stated.raw_of(limit) + sign * room)
            limit += 4 * sign * stated.error * max(1.0, abs(limit))
        is_stated = np.isfinite(limit) and (scorer.measure != "probability" or sign * limit < (sign > 0))
        raw = stated.raw_of(limit - 2 * sign * stated.error * max(1.0, abs(limit))) if is_stated else np.inf
        proofs = None
        if is_stated and not refuted:
            beyond = _with_sums(problem, [lead.above(sign * raw - slack)] if np.isfinite(raw) else refuse(TOO_NEAR))
            proofs = _refuted(Sought("beyond the limit", model, beyond.space.open), beyond, prover)
        claim["limits"].append(float(limit) if is_stated else None)
        claim["raws"].append(raw if proofs else None)
        claim["proofs"].append(proofs)
    return stated.model, claim | {"rows": _rows(model, points, prover)}


def gap(obligation: GapAtMost, own: ModelOnDomain, prover: Prover) -> Claim:
    """The same goes for the bound on a gap that a pair reaches."""
    model, scorer, features, bound, pair, refuted = obligation
    stated, rows = Stated(model, scorer, own, prover), _rows(model, pair, prover)
    claim = {
        "kind": "gap",
        "score": stated.json,
        "features": list(features),
        "refuted": refuted,
        "rows": (rows * 2)[:2],
    }
    is_idle = not (bound or model.not_class(0).reads[list(features)].any())
    if refuted or is_idle or (stated.shape.kind == "logistic" and bound >= 1):
        return stated.model, claim | {"most": bound, "tangents": [], "proofs": None}
    if isinstance(scorer.classifier, Ensemble) or stated.shape.kind == "exp":
        refuse("the checker knows no bound on a gap in an ensemble of whole models, or under an exponential link")
    problem, twin = class_lost(model, scorer.label, features)
    problem, (flip, stay, *_) = replace(problem, quanta=np.zeros(len(problem.quanta))), problem.disjuncts[0]
    low, high = Lead(scorer, -1, [flip]), Lead(scorer, 1, [stay])
    slack = stated.margin + high.blur(problem)
    # The checker takes the link's error at its greatest, which is where the model's own bound on a score is.
    size = 1.0 if stated.shape.kind == "logistic" else _reach(stated, problem, low, high)
    steepest = stated.shape.slope * stated.form.steepness(0.5)
    bound += (4 * steepest * slack + 4 * stated.error * size) * bool(pair)
    if not 0 < (width := bound - 2.1 * stated.error * size) < stated.form.high - stated.form.low:
        refuse(TOO_NEAR)

    def tangent(height: float) -> Sum:
        of_high, of_low = stated.form.steepness(height + width), stated.form.steepness(height)
        of_high, of_low = of_high / max(of_high, of_low), of_low / max(of_high, of_low)
        constant = of_low * stated.raw_of(height) - of_high * stated.raw_of(height + width)
        return shifted(
            added(problem.leaves, [(of_low, low.sums[0]), (of_high, high.sums[0])]),
            constant + 2 * slack + stated.error / stated.shape.slope / 50,
        )

    heights = [0.0] if stated.shape.kind == "line" else [(1 - width) * share for share in (0.5, 0.4, 0.6, 0.01, 0.99)]
    while True:  # Each candidate that falls short of the gap is cut off by a further tangent.
        outline = _with_sums(problem, list(map(tangent, heights)))
        if not isinstance(found := open_oracle(outline, WIDE).solve(outline.space.open, prover.deadline), Sat):
            break
        lower, higher = scorer.scores(np.array([model.point.read(found.values), twin.read(found.values)])).tolist()
        height = float(np.clip([lower, higher - width], 1e-6 * (1 - width), (1 - 1e-6) * (1 - width)).mean())
        if stated.shape.kind == "line" or height in heights or len(heights) > MOST_TANGENTS:
            refuse(TOO_NEAR)
        heights.append(height)
    proofs = _refuted(Sought("further apart", model, outline.space.open, twin=twin), outline, prover)
    return stated.model, claim | {"most": bound, "width": width, "tangents": heights, "proofs": proofs}


def _reach(stated: Stated, problem: Problem, *leads: Lead) -> float:
    raw = max(abs(lead.ceiling(problem, problem.space.open)) for lead in leads)
    return max(1.0, 2 * (stated.shape.slope * raw + abs(stated.shape.intercept)))


def _with_sums(problem: Problem, sums: list[Sum]) -> Problem:
    """Every point that the sums let through counts as a witness, since the checker replays none."""
    of_domain = [total for total in problem.disjuncts[0] if total.of_domain]
    return replace(problem, disjuncts=((*sums, *of_domain),), judge=lambda _: True)


def _refuted(sought: Sought, problem: Problem, prover: Prover) -> Json:
    if not problem.continuous.any() and isinstance(open_oracle(problem, WIDE).solve(sought.box, prover.deadline), Sat):
        refuse(TOO_NEAR)
    return prover.none(sought, open_oracle(problem, WIDE))


def _rows(model: ModelOnDomain, points: tuple[Floats, ...], prover: Prover) -> list[Json]:
    """Some points, or else any row of the domain, since anything is true of no rows."""
    sought, problem = Sought("", model, model.space.open), model.any_class()
    return [prover.one(sought, problem, point) for point in points or [example_in(model, sought.box, prover)]]

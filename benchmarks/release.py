"""A release review of default boosters: ranges beside Veritas, gaps beside CP-SAT, and comparisons."""

from collections.abc import Iterator
from functools import partial
from time import process_time

import numpy as np
import veritas
from sklearn.base import clone
from xgboost import XGBClassifier

import xlogic
from benchmarks.cases import LIMIT, MIXED, Case, Run, warmed
from benchmarks.cpsat_peer import SCALE, Ensemble, Formula, baselines
from benchmarks.race import Job, race, record, tried
from xlogic.clock import OutOfTime

BOOSTERS = "XGBoost default", "LightGBM default"
LARGE = "XGBoost 800x8"
LIMITS = 0.05, 0.5  # Each feature of the large model is judged against both of these gaps.


def main(run: Run) -> None:
    for case in run.cases(0, MIXED, BOOSTERS):
        explainer = warmed(case)
        explainer.score_range(time_limit=0)  # It compares its form of the score with the model, once.
        for work in _ranges, _gaps, _monotone, _compared:
            work(run, case, explainer)
    for path in sorted(run.data.rglob("*.csv")):
        if path.stem in MIXED and run.wants(path.stem, LARGE):
            train, test, known = run.split(path, coded=True)
            model = XGBClassifier(n_estimators=800, max_depth=8, n_jobs=1, random_state=run.seed).fit(train, known)
            _verdicts(run, Case(path.stem, LARGE, model, train, test))


def _features(run: Run, case: Case) -> list[str]:
    """Every feature, or as many as `--rows` says, evenly spread."""
    names = list(case.train)
    return [names[k] for k in np.unique(np.linspace(0, len(names) - 1, run.rows or len(names)).round().astype(int))]


def _ranges(run: Run, case: Case, explainer: xlogic.Explainer) -> None:
    """The whole domain, and then each half of it on either side of a feature's median."""
    ours = {"xlogic": tried(partial(_range, explainer, _text(part)) for part in _parts(run, case))}
    peer = {"Veritas": partial(_veritas, _parts(run, case))}
    race(run, "range", case, ours, peer, lambda _, a, b: bool(np.allclose(a, b, rtol=1e-3, atol=1e-7)))


def _parts(run: Run, case: Case) -> list[tuple[str, float, float] | None]:
    middles = {name: case.train[name].median() + 0.25 for name in _features(run, case)[:2]}
    return [None, *((name, *ends) for name, at in middles.items() for ends in ((-np.inf, at), (at, np.inf)))]


def _text(part: tuple[str, float, float] | None) -> str | None:
    return part and (f"`{part[0]}` < {part[2]}" if part[2] < np.inf else f"`{part[0]}` >= {part[1]}")


def _range(explainer: xlogic.Explainer, where: str | None) -> tuple[float, float] | None:
    found = explainer.score_range(where)
    return (found.low, found.high) if found.proved else None


def _veritas(parts: list[tuple[str, float, float] | None], case: Case) -> Iterator[Job]:
    trees = veritas.get_addtree(case.model, silent=True)
    both = trees.negate_leaf_values(), trees

    def highest(own: veritas.AddTree, box: list, end: float) -> float:
        config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
        # Plain best-first search. With its default of focal search, it proves none of these optima in time.
        config.focal_eps, config.max_memory = 1.0, 2 * 2**30
        search, reason = config.get_search(own, box), veritas.StopReason.NONE
        while reason == veritas.StopReason.NONE and process_time() < end:
            reason = search.steps(100)
        if reason not in (veritas.StopReason.OPTIMAL, veritas.StopReason.NO_MORE_OPEN):
            raise OutOfTime  # Or out of memory.
        return search.get_solution(0).output

    def job(box: list) -> tuple[float, float]:
        end = process_time() + LIMIT
        lowest, top = (highest(own, box, end) for own in both)
        return 1 / (1 + np.exp(lowest)), 1 / (1 + np.exp(-top))

    for part in parts:
        yield partial(job, [(case.train.columns.get_loc(part[0]), veritas.Interval(*part[1:]))] if part else [])


def _gaps(run: Run, case: Case, explainer: xlogic.Explainer) -> None:
    """CP-SAT has no logistic function, so it gets the easier task of the widest gap in log odds. That bounds ours."""
    features = _features(run, case)
    ours = {"xlogic": tried(partial(_gap, explainer, name) for name in features)}
    race(run, "gap", case, ours, baselines(partial(_cpsat, features)), lambda _, a, b: a <= np.tanh(b / 4) + 1e-5)


def _gap(explainer: xlogic.Explainer, name: str) -> float | None:
    found = explainer.sensitivity(name)
    return found.gap if found.proved else None


def _cpsat(features: list[str], settings: dict, case: Case) -> Iterator[Job]:
    ensemble = Ensemble(case.model, settings)
    for feature in map(case.train.columns.get_loc, features):
        formula, (rival,) = Formula(ensemble), ensemble.rivals[0]
        moved = formula.moved(formula.point, [feature])
        formula.model.maximize(formula.lead(moved, rival) - formula.lead(formula.point, rival))
        yield lambda formula=formula: formula.solve(process_time() + LIMIT) / SCALE


def _monotone(run: Run, case: Case, explainer: xlogic.Explainer) -> None:
    """The same booster, trained again to rise in the three numbers that have most values."""
    rising = case.train.nunique().nlargest(3).index
    signs = [int(name in rising) for name in case.train]
    model = clone(case.model).set_params(monotone_constraints=tuple(signs) if "XGB" in case.model_name else signs)
    own = xlogic.Explainer(model.fit(case.train, _classes(run, case)), case.train, time_limit=LIMIT)
    record(
        run, "monotone", case, {"xlogic": tried(lambda name=name: own.monotonicity(name).holds for name in rising)}, []
    )


def _classes(run: Run, case: Case) -> np.ndarray:
    return run.split(next(run.data.rglob(f"{case.data_name}.csv")), coded=True)[2]


def _compared(run: Run, case: Case, explainer: xlogic.Explainer) -> None:
    """Each time includes reading the other model. One is trained apart, and one has ten more trees than the model."""
    known = _classes(run, case)
    apart = clone(case.model).fit(case.train[::2], known[::2])
    longer = clone(case.model).set_params(n_estimators=110).fit(case.train, known)
    for work, other in ("trained apart", apart), ("ten more trees", longer):
        # Without the rows on which they differ, the solver has to find one.
        alike = xlogic.Explainer(case.model, case.train[case.model.predict(case.train) == other.predict(case.train)])
        jobs = {
            "verdict": lambda other=other: explainer.compare(other, max_rules=0).holds,
            "with no row to go by": lambda alike=alike, other=other: alike.compare(other, max_rules=0).holds,
            "with 5 regions": lambda other=other: _covered(explainer.compare(other)),
        }
        record(run, f"compare, {work}", case, {name: tried([job]) for name, job in jobs.items()}, [])


def _covered(verdict: xlogic.Comparison) -> tuple[int, int]:
    return round(verdict.rules[-1].cumulative * len(verdict.affected)), len(verdict.affected)


def _verdicts(run: Run, case: Case) -> None:
    explainer = xlogic.Explainer(case.model, case.train, time_limit=LIMIT)
    for limit in LIMITS:
        jobs = (lambda name=name: explainer.verify_sensitivity(name, limit).holds for name in _features(run, case))  # noqa: B023
        record(run, f"gap of at most {limit}", case, {"xlogic": tried(jobs)}, [])

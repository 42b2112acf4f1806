"""What each shortcut buys: the time of some work without it, over the time with it."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import xlogic
from benchmarks.cases import Case, Run, entities_for, print_header, print_row, timed
from xlogic.solvers.options import Options

LIMIT = 2.0  # Seconds a row. Work that needs more counts as this much, so large ratios are understated.
SMALL, DEFAULT, FOREST = "XGBoost 50x4", "XGBoost default", "Forest 100x6"
Work = Callable[[xlogic.Explainer, Any], Any]
WORKS: dict[str, Work] = {
    "one reason": lambda explainer, row: explainer.abductive(row),
    "smallest reason": lambda explainer, row: explainer.abductive(row, smallest=True),
    "100 reasons": lambda explainer, row: list(islice(explainer.all_abductive(row), 100)),
    "100 contrastive": lambda explainer, row: list(islice(explainer.all_contrastive(row), 100)),
    "counterfactual": lambda explainer, row: explainer.counterfactual(row),
    "responsibility": lambda explainer, row: explainer.responsibility(row),
    "entities": lambda explainer, row: explainer.responsibility(row, level="entity"),
}
# Each shortcut with the works and the models that it is meant for.
TRIALS = {
    "optimistic_deletion": (["one reason", "100 reasons"], [SMALL, DEFAULT]),
    "batched_deletion": (["one reason", "100 contrastive"], ["Tree", SMALL]),
    "known_duals": (["100 reasons", "100 contrastive"], [SMALL]),
    "rough_cxps": (["smallest reason", "100 reasons"], [SMALL]),
    "bitset_search": (["responsibility"], [SMALL]),
    "change_search": (["responsibility"], [DEFAULT]),
    "subsets": (["entities"], [DEFAULT]),
    "cut_first": (["responsibility"], [SMALL]),
    "within_reach": (["responsibility"], ["Forest default"]),
    "pivot_search": (["responsibility", "entities"], [SMALL, DEFAULT]),
    "linear_bounds": (["responsibility"], ["Logistic"]),
    "near_ties": (["responsibility"], [SMALL]),
    "smallest_cxps": (["responsibility"], [SMALL]),
    "knapsack": (["counterfactual"], ["Logistic", "Logistic, curved"]),
}
DATA = ("telco", "german", "magic", "wdbc")


def main(run: Run) -> None:
    models = dict.fromkeys(model for _, some in TRIALS.values() for model in some)
    ratios: dict[str, dict[str, float]] = {shortcut: {} for shortcut in TRIALS}
    for case in run.cases(5, DATA, models, piped=True):
        plain: dict[str, float] = {}
        for shortcut, (works, some) in TRIALS.items():
            for work in works if case.model_name in some else ():
                plain[work] = plain.get(work) or _total(case, work, Options())
                without = _total(case, work, replace(Options(), **{shortcut: False}))
                ratios[shortcut][f"{work}, {case.data_name}, {case.model_name}"] = without / plain[work]
    print_header("Shortcut", "Cases", "Least", "Most", "Where it buys most")
    for shortcut, own in ratios.items():
        if own:
            best = max(own, key=own.__getitem__)
            print_row(f"`{shortcut}`", len(own), f"{min(own.values()):.2f}x", f"{own[best]:.2f}x", best)


def _total(case: Case, work: str, options: Options) -> float:
    """The total over the rows, on an Explainer that has first done the same work on a row of each class."""
    explainer = xlogic.Explainer(case.model, case.train, entities_for(case), time_limit=LIMIT)
    explainer.core.binding.options = options
    for _, row in case.train.groupby(case.model.predict(case.train)).head(1).iterrows():
        WORKS[work](explainer, row)
    return sum(timed(WORKS[work], explainer, row)[1] for row in case.rows())

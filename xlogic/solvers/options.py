"""The choices that can change how fast an answer comes, but not whether it is right."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The engine, and a switch for each shortcut. The `ablation` benchmark measures what each one buys.

    Shortcuts are limited by work and not by time, so a proved answer depends neither on the machine nor on earlier
    questions.
    """

    engine: str = "search"
    solver: str | None = None  # The SAT or SMT solver of that engine, if it is not the usual one.
    race: bool = False  # Whether SAT races the search on the boxes that prove hard. This is the engine "auto".
    whole_domain: bool = False  # It is no shortcut. A query sets it to branch as suits a search with nothing fixed.
    optimistic_deletion: bool = True  # Guess an AXp by local search, and prove it with one refutation.
    batched_deletion: bool = True  # Run a whole deletion in compiled code, and try several groups at once.
    bitset_search: bool = True  # Settle small budgets of changes under the plain bound, on bit sets.
    change_search: bool = True  # Settle small budgets of changes by repairing a point, with a bound on each sum.
    subsets: bool = True  # Where groups have several features, try each small set of groups as a box.
    cut_first: bool = True  # On two points, first try to refute the difference cut alone.
    knapsack: bool = True  # Minimise over one linear sum by a method of its own, and leave only the rest to SMT.
    known_duals: bool = True  # Skip the oracle call when the groups to be dropped contain a known CXp or AXp.
    rough_cxps: bool = True  # Where CXps only guide a search for AXps, do not prove them minimal.
    within_reach: bool = True  # On deep trees, build two-point problems of only the leaves that few changes reach.
    pivot_search: bool = True  # On small trees, settle contingencies on one word a tree, with no two-point problem.
    linear_bounds: bool = True  # Bound a linear model's contingencies by how far each group can move the sum.
    near_ties: bool = True  # Look for contingencies by varying points that only just keep the class.
    smallest_cxps: bool = True  # Look for contingencies among the smallest CXps, before any two-point problem.

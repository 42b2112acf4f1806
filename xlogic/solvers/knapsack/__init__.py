"""The cheapest point that satisfies one linear sum: a multiple-choice knapsack with continuous and whole variables.

    minimise sum_v cost_v(x_v)   subject to   sum_v gain_v(x_v) >= need,   gain_v = offset + slope * x_v in each cell

It is solved by branch and bound (`search`) on the Lagrangian dual (`dual`).
"""

from xlogic.solvers.knapsack.search import FinalOptimum, linear_optimum, tolerance_of

__all__ = ["FinalOptimum", "linear_optimum", "tolerance_of"]

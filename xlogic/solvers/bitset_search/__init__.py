"""A shortcut for small budgets: depth-first branch and bound under the plain bound, on bit sets.

The plain bound on a sum is sum_t max(weight of the leaves of t that meet the box), as in box-splitting verifiers of
tree ensembles. It is far weaker than the dual bound. But with each tree's leaves as bits in order of weight it is one
instruction a tree, and under a small budget the tree of boxes is small enough for that to win.
"""

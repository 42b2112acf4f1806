"""A search for contingencies on small trees, which needs no two-point problem.

A *pivot* of a group is a point that keeps the class, and loses it once that group changes. Each tree's leaves are the
bits of one word, in order of weight. A node of the search has two such sets: the leaves that the point which *keeps*
the class can reach, and those of the point which *flips*. Their last and first bits bound the two sums, at a few
instructions a tree, and the same tables serve every group and every row.

    tables   the sets of leaves that a model and a level give
    state    the stack, and the sets that one row gives
    bounds   what refutes a node
    kernel   the depth-first loop
    atlas    what a search with no budget refutes, for all budgets and rows
    search   rising budgets, and the clock
"""

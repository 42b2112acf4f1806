"""The engine "search": depth-first branch and bound, with a bound from Lagrangian dual decomposition.

docs/algorithms.md derives it. The files are best read in this order:

    state                 the tables, and the words node, block, edge and segment
    kernel                the depth-first loop
    dual_bound            the bound, by block coordinate descent
    decoding              from the dual solution to a point
    branching             where to split
    envelopes             lines in place of curves
    root, nodes, copying  making a node from its parent
    proof                 a refutation as a certificate's steps
    backend, workspace    the oracle and its memory
    batched_deletion, optimistic_deletion, local_search, index    the shortcuts for deletion
"""

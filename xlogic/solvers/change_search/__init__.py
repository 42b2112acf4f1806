"""A search for witnesses within a small budget of changes, which repairs one point at a time.

The dual bound joins a disjunct's sums in one, so it lets a little of one point make up for what another lacks. On the
two points of a contingency that hides nearly everything: a sliver of a helpful leaf satisfies the difference cut. This
search instead bounds each sum by itself, more roughly, and branches on the sum that is hardest to repair.

    state    the tables
    kernel   the depth-first loop
    shares   the bound
    nodes    making a node from its parent
    backend  the search as an oracle
"""

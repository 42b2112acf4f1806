"""Branch and bound for problems that hold ReLU networks. It is loaded and compiled only when one is met.

`forms` writes a disjunct as affine forms. At each of the search's `nodes`, `unit_bounds` confines the units,
`programme` relaxes them to a linear programme, and `solvers.simplex` solves that. Its answer is only advice:
`dual_bound` refutes the node with the multipliers, and is valid whatever they are. Otherwise `points` looks for a
witness near the programme's optimum, and `branching` chooses a split. `search` joins these steps, and `backend` makes
an oracle of it.
"""

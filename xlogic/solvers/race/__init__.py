"""The engine "auto": the search, with a SAT solver as its rival on the boxes that prove hard.

The search is far quicker on trees, but it learns nothing from a conflict, so many constraints can defeat it. The two
therefore run as a deterministic portfolio (Hamadi, Jabbour, Piette and Sais, "Deterministic Parallel DPLL"). They take
turns that are measured in work, never in time, and the first round in which either has an answer ends the race. With
a second core a round's two turns run at once. That changes how long a round takes, and nothing else.
"""

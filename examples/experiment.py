# %% [markdown]
# # An experiment: how do reasons change as trees grow deeper?
# For boosters of several depths on the Wisconsin breast cancer data, this measures a minimal reason against the
# smallest one, and how often the features of greatest weight, by occlusion, are enough to force the decision.

# %%
from pathlib import Path

import pandas as pd
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier

import xlogic

data, diagnosis = load_breast_cancer(return_X_y=True, as_frame=True)
rows = data.sample(8, random_state=0)


def occlusion(model, row):
    """How far the score moves when each feature alone is set to its median."""
    variants = pd.DataFrame([row.mask(row.index == name, data[name].median()) for name in data])
    return pd.Series(model.decision_function(variants) - model.decision_function(row.to_frame().T), data.columns)


lines = []
for depth in 1, 2, 3:
    model = GradientBoostingClassifier(n_estimators=15, max_depth=depth, random_state=0).fit(data, diagnosis)
    explainer = xlogic.Explainer(model, data)
    for _, row in rows.iterrows():
        minimal, smallest = explainer.abductive(row), explainer.abductive(row, smallest=True)
        verdict = explainer.verify(row, occlusion(model, row), top=len(smallest.features))
        sizes = {"minimal": len(minimal.features), "smallest": len(smallest.features)}
        lines.append({"depth": depth, **sizes, "occlusion suffices": verdict.holds, "proved": smallest.proved})
print(pd.DataFrame(lines).groupby("depth").mean().round(2))

# %% [markdown]
# ## Other solvers
# Any engine proves the same things, and a question can be written out for a solver that xlogic has no hand in.

# %%
fewest = explainer.contrastive(row, smallest=True)
for engine in "sat", "sat:glucose4", "smt":
    again = xlogic.Explainer(model, data, engine=engine).contrastive(row, smallest=True)
    print(engine, again.features, again.proved)

Path("fewest.wcnf").write_text(explainer.encode(row, "wcnf"))
with RC2(WCNF(from_file="fewest.wcnf")) as solver:
    solver.compute()
    assert solver.cost == len(fewest.features)

# %% [markdown]
# A certificate lets a reviewer confirm a result without running any solver: `xlogic check smallest.json`.

# %%
smallest.certificate("smallest.json")

# %% [markdown]
# # Telco churn, beside the superimposition study
# This gives the figures of the table in README.md. The model and the schema are the demo's.

# %%
import sys

import numpy as np
import pandas as pd

import xlogic
from xlogic.demo.telco import SCHEMA, customers, trained

BANDS = {"tenure": [6, 12, 18, 24, 48], "MonthlyCharges": [35, 65.86, 80, 100]}  # Each has the study's own cut.

everyone = customers()
rows = everyone.sample(int(sys.argv[-1]), random_state=0) if sys.argv[-1].isdecimal() else everyone
explainer = xlogic.Explainer(trained().model, everyone, SCHEMA, time_limit=60)
audit = explainer.audit(rows, out="telco-audit")

# %% [markdown]
# ## Which features matter, and their ranks

# %%
overall, by_class = audit.scores(), audit.scores(by="prediction")["responsibility"]
importance = pd.Series(audit.manifest["model"]["importances"])
table = overall[["responsibility", "necessary"]].assign(
    churn=by_class["Yes"], stay=by_class["No"], importance=importance
)
ranks = table.rank(ascending=False, method="min").astype(int).add_suffix(" rank")
print(table.round(2).join(ranks).to_string())
print(audit.scores("entity")["responsibility"].round(2))

# %% [markdown]
# ## In which direction, on the data

# %%
churns = audit.to_frame()["prediction"] == "Yes"
bands = [pd.cut(rows[name], [-np.inf, *cuts, np.inf]) for name, cuts in BANDS.items()]
for groups in rows["Contract"], *bands:
    print(churns.groupby(groups, observed=True).agg(["size", "mean"]).round(3))

# %%
churners = [record for record in audit.records() if record["prediction"] == "Yes"]
for name in BANDS:
    conditions = [one for record in churners for one in record["abductive"]["conditions"] if one["feature"] == name]
    changes = [change for record in churners if (change := record["counterfactual"]["changes"].get(name))]
    cuts = {
        "The reason caps it at": [one["high"] for one in conditions],
        "The cheapest way to stay raises it to": [one["new"] for one in changes if one["new"] > one["old"]],
        "The cheapest way to stay lowers it to": [one["new"] for one in changes if one["new"] < one["old"]],
    }
    spreads = pd.DataFrame({words: pd.Series(some, dtype=float).describe() for words, some in cuts.items()})
    print(name, spreads.loc[["count", "25%", "50%", "75%"]].T, sep="\n")

# %% [markdown]
# ## And over every possible customer

# %%
verdicts = [explainer.verify_rule(f'Contract == "{length}"', "No") for length in ("One year", "Two year")]
verdicts += [explainer.monotonicity("tenure", "up", "No"), explainer.monotonicity("MonthlyCharges", "up", "Yes")]
for verdict in *verdicts, explainer.fairness(["gender"]):
    print(verdict.holds, verdict.claim)

"""What the audit's tests run on."""

from functools import cache

import numpy as np
import pandas as pd
import skops.io
import yaml
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xlogic

SCHEMA = {
    "target": "Loan",
    "entities": {
        "Person": {"attributes": {"sex": {"protected": True}, "age": {"min": 18}}},
        "Job": {"attributes": ["income", "sector"]},
    },
    "relationships": {"holds": {"between": ["Person", "Job"], "cardinality": "1:N"}},
}


@cache
def loans():
    """A forest that depends on sex, and applicants with a key and a branch that it does not see."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "sex": random.choice(["female", "male"], 300),
            "age": random.integers(18, 70, 300),
            "income": random.uniform(10, 90, 300).round(1),
            "sector": random.choice(["farm", "shop", "state"], 300),
        }
    )
    merit = rows["income"] + rows["age"] / 2 + 15 * (rows["sex"] == "male") + 20 * (rows["sector"] == "state")
    encoder = ColumnTransformer([("levels", OneHotEncoder(), ["sex", "sector"])], remainder="passthrough")
    model = make_pipeline(encoder, RandomForestClassifier(4, max_depth=3, random_state=0))
    model.fit(rows, np.where(merit > 85, "granted", "refused"))
    return model, rows.assign(id=[f"A{k:03}" for k in range(300)], branch=random.choice(["north", "south"], 300))


def lender(**options):
    return xlogic.Explainer(*loans(), SCHEMA, **options)


def saved(folder, rows=None):
    """The words of a command that audits the loans."""
    model, data = loans()
    skops.io.dump(model, folder / "model.skops")
    (data if rows is None else rows).to_csv(folder / "rows.csv", index=False)
    (folder / "schema.yaml").write_text(yaml.safe_dump(SCHEMA, sort_keys=False))
    words = "audit", folder / "model.skops", folder / "rows.csv", "--schema", folder / "schema.yaml"
    return [*map(str, words), "--out", str(folder / "out")]


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]

"""The formulas that `schema draft` proposes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import xlogic
from xlogic.cli import main
from xlogic.schema.derivations import derivations

FORMULAS = {
    "burden": "debt / `net income`",
    "bmi": "weight / height ** 2",
    "size": "log1p(debt)",
    "family": "kids + adults + 1",
    "age": "2024 - year",
    "left": "`net income` - debt",
    "monthly": "`net income` / 12",
    "rarely": "height * rare",
    "safe": "0 if kids == 0 else adults / kids",
    "total": "debt + kids + pets",
    "again": "height",
}


def sources(size=600):
    random = np.random.default_rng(0)
    counts = {name: random.poisson(2, size) for name in ("kids", "adults", "pets")}
    numbers = {"debt": random.integers(0, 9000, size), "net income": random.integers(0, 50, size) * 100}
    numbers |= {"height": random.normal(1.7, 0.1, size).round(2), "year": random.integers(1950, 2000, size)}
    numbers |= {"weight": np.where(random.random(size) < 0.05, np.nan, random.normal(70, 9, size).round(1))}
    return pd.DataFrame(numbers | counts | {"rare": (random.random(size) < 0.06) * random.random(size)})


def people():
    d = sources()
    d = d.assign(burden=d.debt / d["net income"], bmi=d.weight / d.height**2, size=np.log1p(d.debt))
    d = d.assign(family=d.kids + d.adults + 1, age=2024 - d.year, left=d["net income"] - d.debt)
    d = d.assign(monthly=d["net income"] / 12, rarely=d.rare * d.height, safe=(d.adults / d.kids).mask(d.kids == 0, 0))
    d.insert(0, "total", d.debt + d.kids + d.pets)
    return d.assign(again=d.height)


def as_sets(formulas):
    """The order of a sum's or a product's terms is of no account."""
    return {name: sorted(one.split()) if {*one} & {"+", "*"} else one for name, one in formulas.items()}


def test_each_formula_is_found_in_its_own_direction():
    assert as_sets(derivations(people())) == as_sets(FORMULAS)


def test_nothing_is_proposed_by_chance_or_with_one_exception():
    assert derivations(sources()) == derivations(people().head(15)) == {}
    data = people()
    data.loc[300, "bmi"] *= 1.000001
    assert set(FORMULAS) - set(derivations(data)) == {"bmi"}


def test_a_wide_table():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 100))).add_prefix("x")
    assert derivations(data.assign(x7=data.x3 / data.x90)) == {"x7": "x3 / x90"}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_draft_of_a_file_loads_and_explains(tmp_path, dtype):
    data = people().query("`net income` > 0").astype({"burden": dtype})
    data.assign(doubled=2 * data.debt).to_parquet(tmp_path / "rows.parquet")
    assert (
        main(["schema", "draft", str(tmp_path / "rows.parquet"), "--target", "doubled", "-o", str(tmp_path / "s.yaml")])
        == 0
    )
    schema, taken = xlogic.Schema.load(tmp_path / "s.yaml"), ["burden", "family", "age"]
    assert {one.name for one in schema.attributes if one.formula} == set(FORMULAS)
    model = HistGradientBoostingClassifier(max_iter=5).fit(data[taken], data.burden > data.family / 4)
    assert set(xlogic.Explainer(model, data, schema).features) == {"debt", "net income", "kids", "adults", "year"}

"""Results in a notebook: their HTML, and their charts."""

import io
import pickle
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import xlogic

matplotlib.use("Agg")
from matplotlib import pyplot

JOB = r"<img src=x> $\job{$"  # It would be markup in HTML, and bad mathematics in a chart.


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    columns = {"income": random.integers(0, 100, 300), JOB: random.choice(["$a$", "_b", "<c>"], 300)}
    return pd.DataFrame(columns).assign(debt=random.integers(0, 50, 300), sex=random.choice(["_f", r"$\m{$"], 300))


@pytest.fixture(scope="module")
def explainer(data):
    model = make_pipeline(
        make_column_transformer((OrdinalEncoder(), [JOB]), remainder="passthrough"),
        RandomForestClassifier(3, max_depth=3, random_state=0),
    )
    model.fit(data.iloc[:, :3], data["income"] - data["debt"] + 40 * (data[JOB] == "_b") > 40)
    return xlogic.Explainer(model, data, {"entities": {"Person": {"attributes": ["income", JOB]}}})


@pytest.fixture(autouse=True)
def closing():
    yield
    pyplot.close("all")


CHARTED = {
    "explain": lambda e, row: e.explain(row),
    "reason": lambda e, row: e.abductive(row),
    "inflated": lambda e, row: e.abductive(row, inflate=True, level="entity"),
    "principal": lambda e, row: e.principal_reasons(row),
    "contrastive": lambda e, row: e.contrastive(row),
    "counterfactual": lambda e, row: e.counterfactual(row, immutable=["income", "debt"]),
    "none": lambda e, row: e.counterfactual(row, immutable=e.features),
    "robustness": lambda e, row: e.robustness(row),
    "responsibility": lambda e, row: e.responsibility(row),
    "attribution": lambda e, row: e.attribution(row),
    "summary": lambda e, row: e.summary(e.data[:3]),
    "groups": lambda e, row: e.group_fairness("sex"),
    "proxies": lambda e, row: e.proxies("sex"),
    "audit": lambda e, row: e.audit(e.data[:3], 1, protected="sex"),
}
OTHERS = {
    "verdict": lambda e, row: e.verify(row, [JOB]),
    "fairness": lambda e, row: e.fairness([JOB]),
    "notice": lambda e, row: e.notice(row, immutable=(), plausible=False),
    "rules": lambda e, row: e.rules(max_rules=2),
}


@pytest.mark.parametrize("kind", CHARTED | OTHERS)
def test_html_has_every_word_of_the_text_and_none_of_the_users_markup(explainer, data, kind):
    result = (CHARTED | OTHERS)[kind](explainer, data.iloc[0])
    page = BeautifulSoup(html := result._repr_html_(), "html.parser")
    assert {tag.name for tag in page.find_all()} <= {
        "div",
        "span",
        "table",
        "tr",
        "td",
        "th",
        "details",
        "summary",
        "ul",
        "li",
    }
    for summary in page.find_all("summary"):
        summary.string = "Assumed:"
    assert "".join(page.get_text().split()) == "".join(str(result).split())
    assert not re.search(r"[^>]\$|\$[^<]", html)
    assert pickle.loads(pickle.dumps(str(result))) == str(result)


def test_scores_are_a_table_with_bars(explainer, data):
    result = explainer.responsibility(data.iloc[0])
    rows = BeautifulSoup(result._repr_html_(), "html.parser").find_all("tr")
    ends = {row.contents[1].get_text(): re.search(r"([\d.]+)%", row.contents[2].span["style"])[1] for row in rows}
    assert {name: float(end) / 100 for name, end in ends.items()} == pytest.approx(result.scores.to_dict(), abs=1e-3)


@pytest.mark.parametrize("kind", CHARTED)
def test_a_chart_is_drawn_on_the_given_axes(explainer, data, kind):
    figure, (ax, other) = pyplot.subplots(2)
    assert CHARTED[kind](explainer, data.iloc[0]).plot(ax=ax) is ax and ax.get_title("left") and not other.has_data()
    figure.savefig(io.BytesIO(), dpi=30)


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("time_limit", [10, 0])
def test_bars_are_the_scores_and_their_bounds(explainer, data, time_limit):
    result = explainer.responsibility(data.iloc[0], time_limit=time_limit)
    ax = result.plot()
    solid, pale = ax.containers
    assert [bar.get_width() for bar in solid] == result.scores[labels(ax)].tolist()
    assert [bar.get_x() + bar.get_width() for bar in pale] == pytest.approx(result.upper[labels(ax)].tolist())
    assert ("not proved" in ax.get_title("left")) == (not result.proved)


def test_a_reasons_range_is_coloured_over_the_data(explainer, data):
    reason = explainer.abductive(data.iloc[0], inflate=True, prefer=["income"])
    (y, condition), *_ = ((y, one) for y, one in enumerate(reason.conditions) if one.feature == "income")
    stairs = [patch.get_data() for patch in reason.plot().patches if hasattr(patch, "get_data")]
    tops, edges, baseline = [one for one in stairs if one.baseline == y + 0.2][1]
    coloured = data["income"].min() + np.ptp(data["income"].to_numpy()) * edges[:-1][tops != baseline]
    ends = max(condition.low or 0, data["income"].min()), min(condition.high or 100, data["income"].max())
    assert (coloured.min(), coloured.max()) == pytest.approx(ends, abs=0.5)


def test_an_arrow_is_the_counterfactuals_move(explainer, data):
    found = explainer.counterfactual(data.iloc[0], immutable=["debt", JOB])
    (arrow,) = (text for text in found.plot().texts if hasattr(text, "arrow_patch"))
    low, span = data["income"].min(), np.ptp(data["income"].to_numpy())
    assert [low + span * point[0] for point in (arrow.xyann, arrow.xy)] == pytest.approx(list(found.changes["income"]))
    with pytest.raises(xlogic.QueryError, match="pickled"):
        pickle.loads(pickle.dumps(found)).plot()


def test_an_audit_by_group(explainer, data):
    audit = explainer.audit(data[:12], 1, queries="responsibility")
    ax, scores = audit.plot("sex"), audit.scores(by="sex")["responsibility"]
    for name, bars in zip(ax.get_legend().get_texts(), ax.containers[::2], strict=True):
        assert [bar.get_width() for bar in bars] == scores[name.get_text()][labels(ax)].tolist()
    ax.figure.savefig(io.BytesIO(), dpi=30)

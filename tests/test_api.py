"""docs/api.md is current, and covers all that users can see."""

import inspect
import pickle
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import xlogic
from examples import SUNNY, tennis

api = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "docs" / "make_api.py")))
DOCUMENTED = [one for some in api.chapters().values() for one in some]
QUESTIONS = {
    "Explanation": ("explain", SUNNY),
    "Abductive": ("abductive", SUNNY),
    "Contrastive": ("contrastive", SUNNY),
    "Membership": ("necessary", SUNNY, "Wind"),
    "Attribution": ("attribution", SUNNY),
    "Counterfactual": ("counterfactual", SUNNY),
    "Responsibility": ("responsibility", SUNNY),
    "Sufficiency": ("verify", SUNNY, ["Wind"]),
    "Recourse": ("verify_counterfactual", SUNNY, {"Humidity": "high"}),
    "Irrelevance": ("verify_irrelevant", SUNNY, "Wind"),
    "Score": ("verify_responsibility", SUNNY, "Wind", 0.5),
    "DecisionFairness": ("decision_fairness", SUNNY, ["Wind"]),
    "Implication": ("verify_rule", 'Outlook == "overcast"', "Yes"),
    "Fairness": ("fairness", ["Wind"]),
    "Monotonicity": ("monotonicity", "Wind"),
    "ScoreRange": ("score_range",),
    "ScoreClaim": ("verify_score", 0.5),
    "Sensitivity": ("sensitivity", ["Wind"]),
    "SensitivityClaim": ("verify_sensitivity", ["Wind"], 0.5),
    "Comparison": ("compare", tennis()[0]),
    "Summary": ("summary", [SUNNY]),
    "RuleSet": ("rules",),
}


@pytest.fixture(scope="module")
def explainer():
    schema = {"entities": {"Air": {"attributes": {"Wind": {"levels": ["weak", "strong"]}}}}}
    return xlogic.Explainer(*tennis(), schema)


def explained(*documented):
    return set(re.findall(r"`(\w+)`", " ".join(map(api.prose, documented))))


def test_the_page_is_current():
    assert api.PAGE.read_text(encoding="utf-8") == api.page(), "run: python docs/make_api.py"


@pytest.mark.parametrize("documented", DOCUMENTED, ids=lambda one: one.__name__)
def test_every_member_and_parameter_is_explained_and_named(documented):
    is_class = inspect.isclass(documented)
    members = api.members(documented) if is_class else {}
    assert documented.__doc__ and not [name for name, member in members.items() if not member.__doc__]
    calls = [member for member in members.values() if not isinstance(member, property)]
    shared = {"path"} | (explained(documented, *api.bases(documented)) if is_class else set())
    for call in [*calls, *([documented] if documented in api.CONSTRUCTED or not is_class else [])]:
        for parameter in api.parameters(call):
            assert parameter.kind != parameter.VAR_KEYWORD or call is xlogic.Explainer.batch  # It passes them on.
            assert parameter.name in shared | explained(call), call


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_result_is_of_an_exported_class_and_lists_just_what_is_documented(explainer, kind):
    method, *arguments = QUESTIONS[kind]
    require_documented(getattr(explainer, method)(*arguments), kind)


def test_so_are_the_results_that_need_more_data():
    model, data = tennis()
    explainer = xlogic.Explainer(model, data.loc[data.index.repeat(10)])
    require_documented(explainer.principal_reasons(SUNNY), "PrincipalReasons")
    require_documented(explainer.abductive(SUNNY, precision=0.9), "CountedReason")
    require_documented(explainer.group_fairness("Wind"), "GroupFairness")
    require_documented(explainer.proxies("Wind"), "Proxies")
    require_documented(explainer.notice(SUNNY, immutable=(), plausible=False), "Notice")


def require_documented(result, kind):
    assert type(result) is getattr(xlogic, kind)
    classes = [type(result), *api.bases(type(result))]
    attributes = re.findall(r"^\| `(\w+)`", "\n".join(map(api.prose, classes)), re.M)
    assert set(dir(result)) == {*attributes, *(name for cls in classes for name in api.members(cls))}


@pytest.mark.parametrize("query", ["abductive", "contrastive", "counterfactual", "responsibility"])
def test_an_explanation_states_its_claim_without_holding_a_model(explainer, query):
    result = getattr(explainer, query)(SUNNY)
    names = {"abductive": "IsAxp", "contrastive": "IsCxp", "counterfactual": "IsNearest"}
    assert type(result.obligations[0]).__name__ == names.get(query, "HasResponsibility")
    assert b"ModelOnDomain" not in pickle.dumps((result, result.obligations))

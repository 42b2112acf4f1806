"""Proved explanations of classifiers. Importing this loads no heavy library; the names below load on first use."""

# ruff: noqa: F403, F405
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xlogic.errors import DataError, DecisionDiffers, Disagreement, ModelError, QueryError, SchemaError, XlogicError

if TYPE_CHECKING:
    from xlogic.audit import Audit
    from xlogic.binding.plausible.saved import PlausibleRegion
    from xlogic.explainer import Explainer
    from xlogic.files.decisions import read_dmn
    from xlogic.files.models import load_model
    from xlogic.results import *
    from xlogic.rules.rule import Rule
    from xlogic.rules.ruleset import RuleSet
    from xlogic.schema import Schema
    from xlogic.surrogate.surrogate import Surrogate

__version__ = "0.2.0"
__all__ = [
    "Abductive",
    "Attribution",
    "Audit",
    "Change",
    "Comparison",
    "Condition",
    "Contrastive",
    "CountedReason",
    "Counterfactual",
    "DataError",
    "DecisionDiffers",
    "DecisionFairness",
    "Disagreement",
    "Enumeration",
    "Explainer",
    "Explanation",
    "Fairness",
    "GroupFairness",
    "Implication",
    "Irrelevance",
    "Membership",
    "ModelError",
    "Monotonicity",
    "Notice",
    "Origin",
    "PlausibleRegion",
    "PrincipalReasons",
    "Proxies",
    "QueryError",
    "Recourse",
    "Responsibility",
    "Result",
    "Robustness",
    "Rule",
    "RuleSet",
    "Schema",
    "SchemaError",
    "Score",
    "ScoreClaim",
    "ScoreRange",
    "Sensitivity",
    "SensitivityClaim",
    "Sufficiency",
    "Summary",
    "Surrogate",
    "SurrogateCheck",
    "XlogicError",
    "load_model",
    "read_dmn",
]
_HOMES = {  # The other names are in xlogic.results.
    "Audit": "xlogic.audit",
    "Explainer": "xlogic.explainer",
    "PlausibleRegion": "xlogic.binding.plausible.saved",
    "Rule": "xlogic.rules.rule",
    "RuleSet": "xlogic.rules.ruleset",
    "Schema": "xlogic.schema",
    "Surrogate": "xlogic.surrogate.surrogate",
    "load_model": "xlogic.files.models",
    "read_dmn": "xlogic.files.decisions",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'xlogic' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "xlogic.results")), name)

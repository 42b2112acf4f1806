"""Answers as data. `xlogic.presentation` makes their text and diagrams, and `xlogic.proofs` their certificates."""

# ruff: noqa: F401
from xlogic.results.base import Answer, Result
from xlogic.results.bounds import ScoreClaim, ScoreRange, Sensitivity, SensitivityClaim
from xlogic.results.comparison import Comparison
from xlogic.results.condition import Condition
from xlogic.results.counted import CountedReason, PrincipalReasons
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.explanation import Explanation
from xlogic.results.groups import GroupFairness, Proxies
from xlogic.results.notice import Notice
from xlogic.results.origin import Origin
from xlogic.results.properties import Fairness, Implication, Monotonicity
from xlogic.results.reasons import Abductive, Contrastive, Enumeration, Listing, Membership
from xlogic.results.robustness import Robustness
from xlogic.results.scores import Attribution, Responsibility
from xlogic.results.subject import Change
from xlogic.results.summary import Summary
from xlogic.results.surrogate_check import SurrogateCheck
from xlogic.results.verdicts import DecisionFairness, Irrelevance, Recourse, Score, Sufficiency

"""Small accounts and their records, and what every deletion does, by plain pandas and the model's own predict."""

from fractions import Fraction
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import xlogic

ACCOUNTS = 160
AGGREGATES = {
    "payments": ("count", None),
    "total": ("sum", None),
    "usual": ("mean", None),
    "least": ("min", None),
    "largest": ("max", None),
    "withdrawals": ("count", "out"),
    "spent": ("sum", "out"),
    "usual_spend": ("mean", "out"),
    "top_income": ("max", "in"),
}


def logistic():
    return make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), LogisticRegression())


def boosted(**options):
    return LGBMClassifier(n_estimators=15, num_leaves=5, min_child_samples=5, verbose=-1, n_jobs=1, **options)


MODELS = {
    "lightgbm": boosted,
    "xgboost": lambda: XGBClassifier(n_estimators=12, max_depth=3, n_jobs=1),
    "forest": lambda: RandomForestClassifier(6, random_state=0),
    "no gaps": lambda: GradientBoostingClassifier(n_estimators=15, random_state=0),
    "logistic": logistic,
    "vote": lambda: VotingClassifier([("a", boosted()), ("b", logistic()), ("c", boosted(max_depth=1))]),
}


class Ledger:
    """Accounts with payments, which in a `chain` belong to the accounts' cards."""

    def __init__(self, model, chain=False, classes=2, whole=False, formulas=(), more=None, seed=0):
        random = np.random.default_rng(seed)
        self.chain, self.formulas, self.rejects_gaps = chain, dict(formulas), model == "no gaps"
        owners = np.repeat(np.arange(ACCOUNTS), random.integers(1, 4, ACCOUNTS) if chain else 1)
        self.cards = pd.DataFrame({"card": np.arange(len(owners)), "account": owners})
        self.cards["fee"] = random.integers(0, 30, len(owners))
        cards = np.repeat(self.cards.card.values, random.integers(0, 4 if chain else 11, len(owners)))
        amounts = random.integers(-1, 5, len(cards)) * 25 if whole else (random.gamma(2, 50, len(cards)) - 30).round(2)
        self.payments = pd.DataFrame({"payment": np.arange(len(cards)), "card": cards, "amount": amounts})
        self.payments["kind"], self.payments["account"] = random.choice(["in", "out"], len(cards)), owners[cards]
        self.ages = pd.Series(random.integers(20, 70, ACCOUNTS))
        rows = self.features(self.payments, self.cards, "account", range(ACCOUNTS)).assign(age=self.ages)
        self.rows = self.derived(rows.dropna() if self.rejects_gaps else rows).rename_axis("account")
        known = self.rows.replace([np.inf, -np.inf], np.nan)
        signals = ((known - known.mean()) / known.std()).fillna(0)
        score = signals @ random.normal(size=signals.shape[1]) + random.normal(size=len(signals)) / 2
        self.model = MODELS[model]().fit(self.rows, pd.qcut(score, classes, labels=False))
        tables = {"Payment": self.payments} | ({"Card": self.cards} if chain else {})
        self.explainer = xlogic.Explainer(self.model, self.rows, self.schema(more or {}), tables=tables, time_limit=60)

    def schema(self, more):
        attributes = {"account": {}, "age": {}}
        for name, (function, kind) in AGGREGATES.items():
            attributes[name] = {"aggregate": f"{function}(Payment{'' if function == 'count' else '.amount'})"}
            attributes[name] |= ({"where": f'kind == "{kind}"'} if kind else {}) | more.get(name, {})
        attributes |= {name: {"formula": formula} for name, formula in self.formulas.items()}
        entities = {
            "Account": {"key": "account", "attributes": attributes},
            "Payment": {"key": "payment", "attributes": ["payment", "kind", "amount"]},
        }
        links = {"has": {"between": ["Account", "Payment"], "cardinality": "1:N", "join": "account"}}
        if self.chain:
            attributes["fees"] = {"aggregate": "sum(Card.fee)"}
            entities["Card"] = {"key": "card", "attributes": ["card", "fee"]}
            links = {
                "holds": {"between": ["Account", "Card"], "cardinality": "1:N", "join": "account"},
                "has": {"between": ["Card", "Payment"], "cardinality": "1:N", "join": "card"},
            }
        return {"entities": entities, "relationships": links, "constraints": more.get("constraints", [])}

    def features(self, payments, cards, by, groups):
        columns = {}
        for name, (function, kind) in AGGREGATES.items():
            grouped = (payments[payments.kind == kind] if kind else payments).groupby(by).amount.agg(function)
            columns[name] = grouped.reindex(groups, fill_value=0 if function in ("count", "sum") else np.nan)
        if self.chain:
            columns["fees"] = cards.groupby(by).fee.sum().reindex(groups, fill_value=0)
        return pd.DataFrame(columns)

    def derived(self, rows):
        for name, formula in self.formulas.items():
            rows = rows.assign(**{name: rows.eval(formula, engine="python")})
        return rows

    def truth(self, account, allowed=None):
        """The class after each deletion that stays in the domain."""
        payments, cards = (table[table.account == account] for table in (self.payments, self.cards))
        names = [*(f"Card {key}" for key in cards.card if self.chain), *(f"Payment {key}" for key in payments.payment)]
        deletions = [frozenset(some) for size in range(len(names) + 1) for some in combinations(names, size)]
        left_cards = [
            (k, card.card, card.fee)
            for k, deleted in enumerate(deletions)
            for card in cards.to_records()
            if f"Card {card.card}" not in deleted
        ] if self.chain else []  # fmt: skip
        listed = list(payments.itertuples())
        left = [
            (k, one.kind, one.amount)
            for k, deleted in enumerate(deletions)
            for one in listed
            if not deleted & {f"Payment {one.payment}", f"Card {one.card}"}
        ]
        payments = pd.DataFrame(left, columns=["case", "kind", "amount"]).astype({"amount": float})
        cards = pd.DataFrame(left_cards, columns=["case", "card", "fee"]).astype(int)
        rows = self.derived(
            self.features(payments, cards, "case", range(len(deletions))).assign(age=self.ages[account])
        )
        rows = rows.dropna() if self.rejects_gaps else rows
        rows = rows if allowed is None else rows[allowed(rows)]
        return Truth(names, dict(zip((deletions[k] for k in rows.index), self.model.predict(rows), strict=True)), rows)

    def accounts(self, count, most=10):
        """Some accounts of every size up to `most` records, the largest among them."""
        sizes = self.payments.account.value_counts().reindex(self.rows.index, fill_value=0)
        sizes += self.cards.account.value_counts().reindex(self.rows.index) * self.chain
        ranked = sizes[sizes <= most].sort_values(kind="stable").index
        return [ranked[round(place)] for place in (len(ranked) - 1) * np.linspace(1, 0, count) ** 0.5]


class Truth:
    """The definitions, over a table of every deletion."""

    def __init__(self, names, classes, rows):
        self.names, self.classes, self.label = frozenset(names), classes, classes[frozenset()]
        self.rows = dict(zip(classes, rows.to_dict("records"), strict=True))
        self.flips = [deleted for deleted, label in classes.items() if label != self.label]
        self.contrastive = set()
        for flip in self.flips:  # They come by rising size.
            if not any(smaller <= flip for smaller in self.contrastive):
                self.contrastive.add(flip)
        every = (frozenset(some) for size in range(len(names) + 1) for some in combinations(names, size))
        sufficient = set(filter(self.suffices, every))
        self.reasons = {some for some in sufficient if not any(some - {name} in sufficient for name in some)}

    def suffices(self, kept):
        return all(flip & set(kept) for flip in self.contrastive)

    def responsibility(self, name):
        sizes = [len(flip) for flip in self.flips if name in flip and self.classes.get(flip - {name}) == self.label]
        return Fraction(1, min(sizes)) if sizes else 0


@cache
def ledger(model, **options):
    return Ledger(model, **options)

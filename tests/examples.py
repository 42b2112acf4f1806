"""Classic small classifiers, each as a decision tree that has learnt its whole truth table."""

from itertools import product

import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier


def tabulated(values, rule):
    data = pd.DataFrame(list(product(*values.values())), columns=list(values))
    labels = [rule(*row) for row in data.itertuples(index=False)]
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier(random_state=0)).fit(data, labels)
    assert model.predict(data).tolist() == labels
    return model, data


def tennis():
    def plays(outlook, humidity, wind):
        return "Yes" if {"overcast": True, "sunny": humidity == "normal", "rain": wind == "weak"}[outlook] else "No"

    values = {"Outlook": ["sunny", "overcast", "rain"], "Humidity": ["normal", "high"], "Wind": ["weak", "strong"]}
    return tabulated(values, plays)


SUNNY = {"Outlook": "sunny", "Humidity": "normal", "Wind": "weak"}

"""In-house models, steps and wrappers, registered through `xlogic.plugins`."""

import json
import subprocess
import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import skops.io
from conformance import sample
from model_zoo import decision_tree, forest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import xlogic
from xlogic import plugins
from xlogic.cli import main
from xlogic.importers import registry
from xlogic.plugins import Split, check_importer

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


class OneColumn(TransformerMixin, BaseEstimator):
    def __init__(self, name=None, function=None):
        self.name, self.function = name, function

    def fit(self, rows, y=None):
        self.feature_names_in_, self.n_features_in_ = np.array(rows.columns), rows.shape[1]
        return self

    def transform(self, rows):
        return rows.assign(**{self.name: self.function(rows[self.name])})


def pipeline(name, function, stated, last, *between):
    @plugins.register_step(OneColumn)
    def read(step, columns):
        return [stated(c) if own == name else c for own, c in zip(step.feature_names_in_, columns, strict=True)]

    data, target = sample(text=name == "colour")
    return make_pipeline(OneColumn(name, function), *between, last).fit(data, target), data


def strictly(levels):
    return [{"red": 1.0, "green": 3.0, "blue": -1.0, "grey": 3.0, "pink": 0.0}[level] for level in levels]


EDGES, WORDS = [5.0, 20.1, 60.0], np.array(["low", "fair", "high", "low"], object)
STATED = {
    "clip": ("price", lambda x: x.clip(4.1, 60), lambda c: plugins.clip(c, 4.1, 60)),
    "scale": ("price", lambda x: (3 - x) / 7, lambda c: plugins.scale(c, lambda x: (3 - x) / 7, -1 / 7)),
    "curve": ("price", np.log, lambda c: plugins.curve(c, np.log, start=0)),
    "falling curve": ("real", lambda x: -np.cbrt(x), lambda c: plugins.curve(c, lambda x: -np.cbrt(x), falling=True)),
    "fill": ("real", lambda x: x.fillna(9), lambda c: plugins.fill(c, 9)),
    "bins": ("price", lambda x: np.digitize(x, EDGES), lambda c: plugins.bins(c, EDGES, range(4), missing=3)),
    "bins, right": (
        "price",
        lambda x: np.digitize(x, EDGES, right=True),
        lambda c: plugins.bins(c, EDGES, range(4), right=True),
    ),
    "lookup": (
        "colour",
        lambda x: x.map({"green": 2, "blue": -2}).fillna(0).where(x.notna(), 5),
        lambda c: plugins.lookup(c, {"green": 2, "blue": -2}, default=0, missing=5),
    ),
    "strict lookup": (
        "colour",
        strictly,
        lambda c: plugins.lookup(c, {"red": 1, "green": 3, "blue": -1, "grey": 3, "pink": 0}),
    ),
}


@pytest.mark.parametrize("last", [forest, LogisticRegression])
@pytest.mark.parametrize("name", STATED)
def test_each_constructor_of_a_column(name, last):
    model, data = pipeline(*STATED[name], last())
    check_importer(model, data, exact=last is forest)


@pytest.mark.parametrize(
    ("name", "function", "stated"),
    [
        ("price", lambda x: WORDS[np.digitize(x, EDGES)], lambda c: plugins.bins(c, EDGES, WORDS)),
        ("colour", lambda x: x.where(x == "red", "rare"), lambda c: plugins.lookup(c, {"red": "red"}, "rare")),
        ("colour", lambda x: x.fillna("blue"), lambda c: plugins.fill(c, "blue")),
    ],
)
def test_levels_as_outputs(name, function, stated):
    encoder = make_column_transformer((OneHotEncoder(), [name]), remainder="passthrough")
    check_importer(*pipeline(name, function, stated, forest(), encoder), exact=True)


def test_a_default_is_a_level_even_if_the_data_never_shows_it():
    model, data = pipeline(
        "colour", lambda x: x.map({"green": 9}).fillna(0), lambda c: plugins.lookup(c, {"green": 9}, 0), forest()
    )
    green = data[data.colour == "green"]
    levels = xlogic.Explainer(model, green).abductive(green.iloc[0]).domain["colour"].levels
    assert levels == ("green", "any other level")


@pytest.mark.parametrize(
    ("name", "stated", "message"),
    [
        ("bins", lambda c: plugins.bins(c, EDGES, range(4), right=True, missing=3), "differs|disagrees"),
        ("bins", lambda c: plugins.bins(c, [5, 20.1000001, 60], range(4), missing=3), "differs|disagrees"),
        ("bins", lambda c: plugins.bins(c, EDGES, range(4), missing=0), "differs from the model"),
        ("strict lookup", lambda c: plugins.lookup(c, {"red": 1, "green": 3, "blue": -1, "grey": 3}, 0), "raises"),
    ],
)
def test_the_check_catches_a_wrong_importer(name, stated, message):
    with pytest.raises(AssertionError, match=message):
        check_importer(*pipeline(*STATED[name][:2], stated, forest()))


def test_a_step_that_holds_another():
    class Holder(OneColumn):
        def fit(self, rows, y=None):
            self.inner_ = OrdinalEncoder().fit(rows[["colour"]])
            return super().fit(rows)

        def transform(self, rows):
            return rows.assign(colour=self.inner_.transform(rows[["colour"]]))

    data, target = sample(text=True)
    model = make_pipeline(Holder(), decision_tree()).fit(data, target)
    plugins.register_step(OneColumn)(lambda step, columns: columns)
    with pytest.raises(xlogic.ModelError, match=r"Holder is not supported.*xlogic\.plugins.*surrogate"):
        xlogic.Explainer(model, data)  # A subclass is not covered.
    plugins.register_step(Holder)(lambda step, columns: columns[:-1] + plugins.follow(step.inner_, columns[-1:]))
    check_importer(model, data, exact=True)


def test_faults_of_a_plugin_get_clear_errors():
    data, target = sample()
    model = make_pipeline(OneColumn("real", abs), decision_tree()).fit(data, target)
    for read, message in [
        (lambda step, columns: step.absent_, "OneColumn .* no attribute 'absent_'"),
        (lambda step, columns: columns[1:], "the steps make 3 columns, but the model needs 4"),
        (lambda step, columns: [plugins.bins(columns[0], [2, 1], [0, 1, 2])], "rising edges"),
    ]:
        plugins.register_step(OneColumn)(read)
        with pytest.raises(xlogic.ModelError, match=message):
            xlogic.Explainer(model, data)
    with pytest.raises(xlogic.ModelError, match="takes classes"):
        plugins.register_step(lambda step, columns: columns)
    mixed = make_pipeline(PCA().set_output(transform="pandas"), OneColumn("pca0", abs), LogisticRegression())
    with pytest.raises(xlogic.ModelError, match=r"PCA mixes columns.*not before OneColumn"):
        xlogic.Explainer(mixed.fit(data, target), data)


class Rules:
    def __init__(self, predict):
        self.predict = predict


def test_trees_of_one_score_and_of_several():
    data = sample(gaps=True)[0][["real", "price"]]
    first, second = Split(0, 0.1, -1, Split(1, 20, 1, 3), missing_left=True), Split(1, 9.5, -2, 0)

    def total(rows):
        return np.where(rows.real > 0.1, np.where(rows.price <= 20, 1, 3), -1) - 2 * (rows.price <= 9.5) + 600

    options = {"names": ["real", "price"], "takes_missing": True}
    spec = plugins.trees([first, second], ["no", "yes"], 600, positive=lambda score: score >= 601, **options)
    plugins.register_model(Rules)(lambda _: spec)
    model = Rules(lambda rows: np.where(total(rows) >= 601, "yes", "no"))
    check_importer(model, data, exact=True)
    reason = xlogic.Explainer(model, data).abductive({"real": 0.0, "price": 99.0})
    assert reason.proved and reason.features == ("real",)

    spec = plugins.trees([Split(1, 9.5, [1, 0, 0], Split(1, 20, [0, 1, 1], [0, 0, 1]))], [0, 1, 2], **options)
    check_importer(Rules(lambda rows: np.digitize(rows.price, [9.5, 20], right=True)), data, exact=True)


def test_a_plugin_replaces_a_built_in_importer(monkeypatch):
    data, target = sample()
    model = make_pipeline(StandardScaler(), decision_tree()).fit(data, target)
    built_in = registry.importer_of("step", model[0])
    monkeypatch.setitem(registry._importers, ("step", "sklearn.StandardScaler"), built_in)
    plugins.register_step("sklearn.StandardScaler")(lambda step, columns: columns)
    with pytest.raises(xlogic.ModelError, match="disagrees"):
        xlogic.Explainer(model, data)


def test_an_audits_workers_get_importers_that_no_module_holds():
    class Local(BaseEstimator):
        def predict(self, rows):
            return (rows.a > 2).to_numpy()

    plugins.register_model(Local)(lambda _: plugins.trees([Split(0, 2, -1, 1)], [False, True], names=["a"]))
    rows = pd.DataFrame({"a": [1.0, 2, 3, 4]})
    audit = xlogic.Explainer(Local(), rows).audit(rows, 2, queries="abductive")
    assert audit.proved and list(audit.to_frame().prediction) == [False, False, True, True]


def test_workers_need_not_have_a_plugin_that_the_model_does_not_use(monkeypatch):
    elsewhere = ModuleType("only_in_this_process")
    exec("def read(step, columns): return columns", vars(elsewhere))
    monkeypatch.setitem(sys.modules, elsewhere.__name__, elsewhere)
    plugins.register_step("acme.Unused")(elsewhere.read)
    rows = pd.DataFrame({"a": [1.0, 2, 3, 4]})
    audit = xlogic.Explainer(decision_tree().fit(rows, rows.a > 2), rows).audit(rows, 2, queries="abductive")
    assert audit.proved and len(audit.to_frame()) == 4


def test_a_model_that_workers_cannot_rebuild_is_named_as_the_cause():
    class Local(BaseEstimator):
        def predict(self, rows):
            return (rows.a > 2).to_numpy()

        def __setstate__(self, state):
            raise NameError("name 'my_log' is not defined")

    plugins.register_model(Local)(lambda _: plugins.trees([Split(0, 2, -1, 1)], [False, True], names=["a"]))
    rows, model = pd.DataFrame({"a": [1.0, 2, 3, 4]}), Local()
    model.fitted_ = True
    with pytest.raises(xlogic.XlogicError, match=r"cannot rebuild the model.*my_log.*one job"):
        xlogic.Explainer(model, rows).audit(rows, 2, queries="abductive")


IN_HOUSE = """
from pathlib import Path
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from xlogic import plugins

Path("imported").touch()

class Cap(TransformerMixin, BaseEstimator):
    def fit(self, rows, y=None):
        self.feature_names_in_, self.n_features_in_, self.cap_ = np.array(rows.columns), rows.shape[1], 30.0
        return self

    def transform(self, rows):
        return rows.clip(upper=self.cap_)

class Unvouched(Cap):
    pass

def read(step, columns):
    return [plugins.clip(column, high=step.cap_) for column in columns]

plugins.register_step(Cap, trusted=True)(read)
plugins.register_step(Unvouched)(read)
"""


@pytest.fixture
def in_house(tmp_path, monkeypatch, request):
    """A folder with a plugin that this process has not imported, and files of models that need it."""
    monkeypatch.chdir(tmp_path)
    name = f"acme_{request.node.name}"
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / f"{name}.py").write_text(IN_HOUSE)
    sys.path.append(str(tmp_path / "lib"))
    module, (data, target) = __import__(name), sample()
    data[["real", "price"]].to_csv("rows.csv", index=False)
    for step in module.Cap(), module.Unvouched():
        model = make_pipeline(step, decision_tree()).fit(data[["real", "price"]], target)
        skops.io.dump(model, f"{type(step).__name__}.skops")
    sys.path.pop()
    del sys.modules[name]
    for key in [key for key in registry.plugins() if key[1].startswith(name)]:
        del registry._importers[key]
    (tmp_path / "imported").unlink()
    return name


def test_commands_load_a_plugin_only_when_told_to(in_house, tmp_path, capsys):
    words, plugin = ["Cap.skops", "rows.csv", "--row", "0"], ["--plugin", f"lib/{in_house}.py"]
    sys.path.append(str(tmp_path / "lib"))
    assert main(["abductive", *words]) == 2
    assert "--plugin" in capsys.readouterr().err and not (tmp_path / "imported").exists()
    sys.path.pop()
    assert main(["abductive", *words, *plugin, "--certificate", "c.json"]) == 0
    assert main(["check", "c.json", "--model", "Cap.skops", "--plugin", in_house]) == 0
    assert main(["abductive", "Unvouched.skops", *words[1:], *plugin]) == 2
    (tmp_path / "json.py").touch()
    for name, message in {"absent": "cannot import", "absent.py": "does not exist", "json.py": "rename"}.items():
        assert main(["abductive", *words, "--plugin", name]) == 2
        assert message in capsys.readouterr().err


def test_an_installed_plugin_loads_when_its_class_is_met(in_house, tmp_path):
    about = tmp_path / "lib" / "acme-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[xlogic.plugins]\n{in_house} = {in_house}\nother = absent\n")
    code = (
        f"import sys, json; sys.path[:] = {[*sys.path, str(tmp_path / 'lib')]!r}; import xlogic, xlogic.plugins;"
        "from xlogic.importers.source import Source; Source(xlogic.load_model('Cap.skops')).known_needs();"
        "print(json.dumps(sorted({'xgboost', 'catboost', 'lightgbm'} & set(sys.modules))))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == []  # No optional library is imported until it is met.

"""The data sets and models that the benchmarks run on, and how they are timed and printed."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple, TypeVar

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xlogic
from benchmarks.further_data import FURTHER

Answer = TypeVar("Answer")
LIMIT = 10.0  # Seconds a row, for every tool.
ENTITY_SIZE = 4
MIXED = ("telco", "adult", "german")  # These have text columns.
BINARY = (*MIXED, "ionosphere", "magic", "phoneme", "sonar", "spambase", "twonorm", "wdbc")
DATA = (*BINARY, "ann-thyroid", "pendigits", "segmentation", "segmentation-full", "texture", "vowel", "waveform")
EVERYDAY = (*MIXED, "spambase")
MODELS: dict[str, Callable[[], Any]] = {
    "XGBoost 50x4": lambda: XGBClassifier(n_estimators=50, max_depth=4, n_jobs=1),
    "XGBoost default": lambda: XGBClassifier(n_jobs=1),
    "XGBoost 1000x6": lambda: XGBClassifier(n_estimators=1000, max_depth=6, n_jobs=1),
    "LightGBM default": lambda: LGBMClassifier(n_jobs=1, verbose=-1),
    "CatBoost default": lambda: _catboost(),
    "Forest 100x6": lambda: RandomForestClassifier(100, max_depth=6),
    "Forest default": RandomForestClassifier,
    "MLP default": MLPClassifier,
    "MLP raced": MLPClassifier,  # It has a name of its own, so that the slow peers can be run or left out by name.
    "MLP 64x32": lambda: MLPClassifier((64, 32)),
    "Tree": DecisionTreeClassifier,
    "Logistic": lambda: LogisticRegression(max_iter=1000),
    "Logistic, curved": lambda: LogisticRegression(max_iter=1000),  # Its numbers pass through a PowerTransformer.
    "Logistic, float32": lambda: LogisticRegression(max_iter=1000),  # Its numbers are stored as float32.
}
ENSEMBLES = ("XGBoost 50x4", "XGBoost default", "Forest 100x6")
PEOPLE = (*MIXED, "compas")  # These are decisions about people, who could be sent a letter.
USUAL_MODELS = ("XGBoost default", "LightGBM default", "Logistic")
# The other columns of COMPAS leak the outcome, are that tool's own scores, or are free text.
COMPAS = ["sex", "age", "race", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count", "c_charge_degree"]


class Case(NamedTuple):
    data_name: str
    model_name: str
    model: Any
    train: pd.DataFrame
    test: pd.DataFrame

    def rows(self) -> Iterator[pd.Series]:
        return (self.test.iloc[k] for k in range(len(self.test)))

    def labelled_rows(self) -> Iterator[tuple[Any, int]]:
        """As the peers take them: each an array, with its predicted class."""
        return zip(self.test.to_numpy(), self.model.predict(self.test).tolist(), strict=True)


class Run(NamedTuple):
    """What the command line asks of a suite."""

    suite: str
    data: Path
    results: Path
    seed: int
    rows: int | None
    patience: int
    matching: list[str]

    def wants(self, data_name: str, model_name: str) -> bool:
        return all(word in f"{data_name} {model_name}" for word in self.matching)

    def split(self, source: Path | str, *, coded: bool = False) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
        """The training rows, the test rows, and the classes of the training rows, of a file or of a further set."""
        table = _read(source) if isinstance(source, Path) else FURTHER[source]()
        table, classes = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]
        table = _coded(table) if coded else table
        train, test, known, _ = train_test_split(table, classes, test_size=0.2, random_state=self.seed)
        return train, test, known

    def cases(
        self, rows: int, data: Collection[str] = DATA, models: Collection[str] = ENSEMBLES, *, piped: bool = False
    ) -> Iterator[Case]:
        """Piped models take the raw columns. The others take real numbers, with categories as codes, as peers can."""
        files = {path.stem: path for path in sorted(self.data.rglob("*.csv"))}
        for data_name in (one for one in (*files, *FURTHER) if one in data):
            for name in (one for one in models if self.wants(data_name, one)):
                train, test, known = self.split(files.get(data_name, data_name), coded=not piped)
                train, test = (_in_float32(part) if "float32" in name else part for part in (train, test))
                model = MODELS[name]().set_params(random_state=self.seed)
                model = make_pipeline(preparing(train, "curved" in name), model) if piped else model
                yield Case(data_name, name, model.fit(train, known), train, test[: self.rows or rows])

    def people(self, rows: int) -> Iterator[Case]:
        """The usual models, each in a Pipeline, on the data about people."""
        return self.cases(rows, PEOPLE, USUAL_MODELS, piped=True)


def _catboost() -> Any:
    from catboost import CatBoostClassifier  # It takes 50 MB, which must not count in another model's peak.

    return CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False)


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, na_values=" ").drop(columns="customerID", errors="ignore")  # Both for Telco.
    return (table[[*COMPAS, "two_year_recid"]] if path.stem == "compas" else table).dropna()


def _in_float32(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes("number"), "float32"))


def _texts(table: pd.DataFrame) -> list[str]:
    return list(table.select_dtypes(exclude="number"))


def _coded(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: pd.factorize(table[name], sort=True)[0] for name in _texts(table)}).astype(float)


def preparing(table: pd.DataFrame, curved: bool = False) -> Any:
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (encoder, _texts(table)), remainder=PowerTransformer() if curved else StandardScaler()
    )


def entities_for(case: Case) -> dict[str, Any]:
    """A schema in which each run of a few columns is an entity."""
    names, size = list(case.train), ENTITY_SIZE
    return {"entities": {f"E{k}": {"attributes": names[k : k + size]} for k in range(0, len(names), size)}}


def warmed(case: Case, engine: str = "auto") -> xlogic.Explainer:
    """An Explainer that has set up its problem for each class, as the peers have."""
    explainer = xlogic.Explainer(case.model, case.train, engine=engine, time_limit=LIMIT)
    for _, row in case.train.groupby(case.model.predict(case.train)).head(1).iterrows():
        explainer.abductive(row, time_limit=1)
    return explainer


def timed(work: Callable[..., Answer], *arguments: Any, **options: Any) -> tuple[Answer, float]:
    began = process_time()
    return work(*arguments, **options), process_time() - began


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def milliseconds(seconds: float) -> str:
    return "-" if seconds > LIMIT else f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"

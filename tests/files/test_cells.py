"""Each cell reaches the model as the value, and in the spelling, that it was trained on."""

import json
from datetime import date, datetime
from io import BytesIO

import catboost
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier as Tree

import xlogic
from xlogic.errors import DataError
from xlogic.files import content
from xlogic.files.expecting import expected_by
from xlogic.files.tables import Expected, read_table
from xlogic.importers.source import Source

NUMBERS = [Expected("a", "number"), Expected("b", "number")]


@pytest.fixture
def read(tmp_path):
    def read(text, expected=()):
        (tmp_path / "rows").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(
            tmp_path / "rows", expected if isinstance(expected, list | tuple) else expected_by(Source(expected))
        )

    return read


def workbook(*lines):
    book, file = openpyxl.Workbook(), BytesIO()
    for line in lines:
        book.active.append(line)
    book.save(file)
    return file.getvalue()


def json_lines(**columns):
    return "".join(
        json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in zip(*columns.values(), strict=True)
    )


def boosted(levels):
    """The first level, and only that, gives the class 1."""
    rows = pd.DataFrame({"k": levels * 20, "n": 0.5})
    settings = {"iterations": 4, "depth": 1, "learning_rate": 1, "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(cat_features=["k"], one_hot_max_size=9, thread_count=1, **settings)
    return model.fit(rows, ([1] + [0] * (len(levels) - 1)) * 20), rows


@pytest.mark.parametrize(
    "levels",
    [
        [" a", " b"],
        ["1.0", "2.0"],
        ["true", "false"],
        ["+1", "-1"],
        ["01", "1", "2"],
        ["a", "A", "b"],
        ["A", "b", "a"],
        ["", "x", "y"],
        ["None", "NA", "?"],
        ["1,5", "2,5"],
        ["1e3", "1000"],
        [7, 8],
        [True, False],
    ],
    ids=str,
)
def test_catboost_levels_keep_their_spelling(read, caplog, levels):
    model, rows = boosted(levels)
    table = read(rows.to_csv(index=False), model)
    assert model.predict(table).tolist() == model.predict(rows).tolist()
    found = xlogic.Explainer(model, table).abductive(table.iloc[0])
    assert (found.prediction, found.features) == (1, ("k",))
    assert type(levels[0]) is bool or (table["k"].tolist() == rows["k"].tolist() and "spelling" not in caplog.text)


@pytest.mark.parametrize(
    ("levels", "written"),
    [
        ([" a", " b", " c"], ["a", "b", "c"]),
        (["Fiber optic", "DSL", "No"], [" FIBER OPTIC", "dsl", "no"]),
        (["US based", "b", "c"], ["us based", "b", "c"]),
        (["1.0", "2.0", "3.0"], ["1", "2", "3"]),
        (["007", "008", "009"], ["7", "8", "9"]),
        ([1, 2, 3], ["1.0", "2.0", "3.0"]),
        (["true", "false"], ["TRUE", "FALSE"]),
        (["nan", "b", "c"], ["", "b", "c"]),
    ],
    ids=str,
)
def test_catboost_spellings_are_tested_against_its_hashes(read, caplog, levels, written):
    model, rows = boosted(levels)
    table = read("k,n\n" + "".join(f"{cell},0.5\n" for cell in written), model)
    assert model.predict(table).tolist() == model.predict(rows[: len(levels)]).tolist()
    assert caplog.text.count("the model's spelling") == 1


def test_a_second_spelling_beside_catboosts_own_is_reported(read, caplog):
    model, _ = boosted(["Yes", "No", "Never"])
    assert read("k,n\nYes,1\nyes,1\n", model)["k"].tolist() == ["Yes", "yes"]
    assert "line 3, column 'k': 'yes' is read as written, and the model does not take it for 'Yes'" in caplog.text


def test_a_rare_second_spelling_is_refused_unless_it_is_declared(read):
    model, _ = boosted(["Yes", "No", "Never"])
    text = "k,n\n" + "Yes,1\n" * 3 + " Yes ,1\n"
    with pytest.raises(DataError, match=r"line 5, column 'k': ' Yes ' could be the model's level 'Yes'"):
        read(text, model)
    schema = xlogic.Schema.from_dict({"attributes": {"k": {"levels": ["Yes", " Yes ", "No"]}}})
    assert read(text, expected_by(Source(model), schema))["k"].tolist() == ["Yes", "Yes", "Yes", " Yes "]


def test_a_slip_in_a_hashed_level_is_named_with_the_nearest(read, caplog):
    model, _ = boosted(["Electronic check", "Mailed check", "Card"])
    read("k,n\nElectronic check,1\nMailed check,1\nCard,1\n", model)
    assert not caplog.records
    read("k,n\nElectronic check,1\nElectronic chek,1\n", model)
    assert "'Electronic chek' is read as written, and the model does not take it for 'Electronic check'" in caplog.text


def test_respellings_are_said_once(read, caplog):
    expected = [Expected("a", "category", ("Yes", "No")), Expected("b", "category", ("x", "y"))]
    read("a,b\n" + "yes,x\nNo, y\n" * 50, expected)
    assert caplog.messages == ["values are read in the model's spelling: in 'a', 'yes' as 'Yes'; in 'b', ' y' as 'y'"]


@pytest.mark.parametrize(
    "level", ["≤50K", "€", "½", "Ã©", "日本", "a\x1b[0m", "+AGE-", '<meta charset="koi8-r">é', "🙂"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_valid_unicode_is_read_as_such(read, level, encoding):
    bands = [level, *np.random.default_rng(0).choice([level, ">50K"], 299)]
    assert read(pd.DataFrame({"band": bands, "n": 1}).to_csv(index=False).encode(encoding))["band"].tolist() == bands


def test_typed_numbers_are_not_parsed_again(read):
    for file in json_lines(a=[1.125, 2.375], b=["1,5", "2,5"]), workbook(["a", "b"], [1.125, "1,5"], [2.375, "2,5"]):
        assert read(file, NUMBERS).to_dict("list") == {"a": [1.125, 2.375], "b": [1.5, 2.5]}
    assert read(json_lines(a=[1.125, "2,5", 1e-7]), NUMBERS[:1])["a"].tolist() == [1.125, 2.5, 1e-7]
    assert read(json_lines(a=[1.125, 5]), [Expected("a", "category", (1125, 5))])["a"].tolist() == [1.125, 5]


def test_typed_text_is_not_parsed_again(read):
    texts = ["1", "2.50", "true", " x"]
    for file in json_lines(a=texts), pd.DataFrame({"a": texts}).to_parquet():
        assert read(file, [Expected("a")])["a"].tolist() == texts
    assert read(json_lines(a=["EU", "NA"]), [Expected("a", "category", ("EU",))])["a"].tolist() == ["EU", "NA"]


def test_a_formula_with_no_stored_value_is_not_missing(read):
    with pytest.raises(DataError, match="row 2, column 'b' is a formula"):
        read(workbook(["a", "b"], [1, "=A2*2"], [3, 7]), NUMBERS)
    harmless = workbook(["a", "b", "c"], [1, None, "=A2"], [3, 7, "=A3"], ["Total", "=SUM(B2:B3)"])
    assert read(harmless, [*NUMBERS, Expected("c", required=False)])["a"].tolist() == [1, 3]


@pytest.mark.parametrize("stored", [None, 2])
def test_the_zero_that_xlsxwriter_stores_is_no_result(read, stored):
    with pd.ExcelWriter(file := BytesIO(), engine="xlsxwriter") as book:
        pd.DataFrame({"a": [1, 0], "b": [5, 7]}).to_excel(book, index=False)
        book.sheets["Sheet1"].write_formula("B2", "=A2*2", None, stored or 0)
    if stored:
        assert read(file.getvalue(), NUMBERS).to_dict("list") == {"a": [1, 0], "b": [2, 7]}
    else:
        with pytest.raises(DataError, match="formula"):
            read(file.getvalue(), NUMBERS)


DAYS = pd.to_datetime(["2021-01-01", "2021-02-01"] * 5)


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.as_unit("ns"),
        DAYS.tz_localize("UTC"),
        DAYS.date,
        DAYS - DAYS[0],
        DAYS.to_period("M"),
        pd.cut([1, 7] * 5, [0, 5, 10]),
        np.float32([0.1, 0.7] * 5),
        pd.Series([None, "x"] * 5, dtype=object),
    ],
)
def test_levels_that_are_not_text(read, column):
    rows = pd.DataFrame({"k": column, "n": 1})
    model = make_pipeline(OneHotEncoder(), Tree()).fit(rows, [1, 0] * 5)
    plain = rows.astype({"k": rows["k"].cat.categories.dtype}) if rows["k"].dtype == "category" else rows
    for file in rows.to_csv(index=False), plain.to_parquet():
        table = read(file, model)
        assert xlogic.Explainer(model, table).predict(table).tolist() == [1, 0] * 5


def test_dates_in_other_spellings(read):
    days = [date(2021, 2, 1), date(2021, 1, 2), date(2021, 1, 13)]
    for levels in days, [day.isoformat() for day in days]:
        expected = [Expected("k", "category", tuple(levels))]
        for file in "k\n01/02/2021\n13/01/2021\n", "k\n2/1/2021\n1/13/2021\n", "k\n1 Feb 2021\n2021/01/13\n":
            assert read(file, expected)["k"].tolist() == levels[::2]
        assert read(workbook(["k"], [datetime(2021, 2, 1)]), expected)["k"].tolist() == levels[:1]
        with pytest.raises(DataError, match="could be the level"):
            read("k\n01/02/2021\n", expected)


@pytest.mark.parametrize("header", [",a", "a,a", "a,", "a,a,a"])
def test_the_file_that_the_model_was_fitted_on(read, header):
    text = (
        header + "\n" + "".join(",".join(str(k * j) for j in range(1, header.count(",") + 2)) + "\n" for k in range(9))
    )
    rows = pd.read_csv(BytesIO(text.encode()))
    pd.testing.assert_frame_equal(read(text, Tree().fit(rows, np.arange(9) > 4)), rows)


@pytest.mark.parametrize("mark", ["?", "NA", "unknown", None])
def test_an_imputer_with_its_own_mark_for_missing(read, caplog, mark):
    rows = pd.DataFrame({"job": pd.Series([mark, "a", "a", "b"] * 10, dtype=object), "age": 1})
    steps = make_pipeline(
        SimpleImputer(missing_values=mark, strategy="most_frequent"),
        OneHotEncoder(handle_unknown="ignore", drop="first"),
    )
    model = make_pipeline(make_column_transformer((steps, ["job"])), Tree()).fit(rows, [1, 1, 1, 0] * 10)
    table = read(rows.to_csv(index=False), model)
    assert table["job"].tolist() == rows["job"].tolist()
    assert xlogic.Explainer(model, table).abductive(table.iloc[0]).prediction == 1 and not caplog.records


def test_nothing_in_a_dropped_column_stops_a_file(read):
    expected = [*NUMBERS[:1], Expected("tags", required=False)]
    assert read(json_lines(a=[1, 2], tags=[["x"], []]), expected)["a"].tolist() == [1, 2]
    assert read("a;tags\n1;1.234\n2;5\n", expected)["a"].tolist() == [1, 2]


def delta_coded(texts, encoding="DELTA_BYTE_ARRAY"):
    table = pa.table({"s": texts, "a": range(len(texts))})
    pq.write_table(table, file := BytesIO(), use_dictionary=False, column_encoding={"s": encoding})
    return file.getvalue()


@pytest.mark.parametrize("expected", [NUMBERS[:1], []])
def test_tables_that_pandas_reads(read, expected):
    for file in (
        delta_coded(["x", "y"]),
        delta_coded(["x", "y"], "DELTA_LENGTH_BYTE_ARRAY"),
        "a,tags\n0,x|y|z|w\n1,x|y|z|w\n",
        "a\tnote\n0\tx,y;z\n1\tx,y;z\n",
        "a,note\n0," + "x" * 140_000 + "\n1,\n",
        'a,note\n0,"' + "x\n" * 700_000 + '"\n1,\n',
    ):
        assert read(file, expected)["a"].tolist() == [0, 1]


def test_texts_with_a_shared_prefix_count_in_full(read, monkeypatch):
    monkeypatch.setattr(content, "MAX_BYTES", 100_000)
    with pytest.raises(DataError, match="the limit is 100,000"):
        read(delta_coded(["x" * 1000] * 200))

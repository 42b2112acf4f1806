import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from xlogic.errors import DataError
from xlogic.files import content, sheets
from xlogic.files.tables import Expected, pick_row, read_table

CLEAN = "id,HomeCity,tenure,charge\n007,Zürich,1,29.85\n008,New York,1200,1889.5\n009,None,3, \n"
EXPECTED = [
    Expected("HomeCity", "category", ("New York", "None", "Zürich")),
    Expected("tenure", "number"),
    Expected("charge", "number"),
]
FRAME = pd.DataFrame(
    {"HomeCity": ["Zürich", "New York", "None"], "tenure": [1, 1200, 3], "charge": [29.85, 1889.5, np.nan]}
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
UNNAMED = [Expected(f"x{position}", "number") for position in range(4)]


@pytest.fixture
def read(tmp_path):
    def read(text, expected=EXPECTED, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, expected, **options)

    return read


SAME = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"]},
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("1889", "1.889"),
    "thousands commas": CLEAN.replace(",1200", ', "1,200"'),
    "currency": CLEAN.replace("29.85", "$29.85"),
    "title": "Customers, 2024\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n \n\n"),
    "total": CLEAN + "Total,,1204,1919.35\nSource: our books\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "capitals": CLEAN.upper(),
    "other spellings": CLEAN.replace("HomeCity", " home_city").replace("New Y", "new-y").replace("ü", "u"),
    "reordered": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_give_the_clean_frame(read, form):
    table = read(SAME[form])
    assert_frame_equal(table.iloc[:, :3], FRAME, check_exact=True)
    assert pick_row(table, "008", "id") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("HomeCity,tenure,charge\n", "no data rows"),
        (CLEAN.replace("tenure", "tenur"), "lacks the model's column 'tenure'.*'tenur'"),
        (CLEAN.replace("id", "charge"), "could both be"),
        (CLEAN.replace("1200", "about 12"), "line 3, column 'tenure': 'about 12' is not a number"),
        (CLEAN.replace("29.85", "29,85"), "line 2 has '85' beyond"),
        (CLEAN.replace("29.85", '"29,85"'), "line 2.*decimal comma, but line 3"),
        (CLEAN[:-5], "line 4 has only 2 of 4 cells"),
        ("HomeCity;tenure;charge\nNone;1.200;3\n", "line 2.*could be 1.200 or 1200"),
        ("HomeCity,tenure,charge\nZH,1,2\nNY,1,2\n", "line 2.*'ZH'.*nor is any other"),
        ('{"tenure": 1}\n{"tenure"', "line 2 is not one JSON object"),
        (b"PK\x03\x04 cut short", "xlsx"),
    ],
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("levels", "cells", "values"),
    [
        (("NA", "EU"), ["NA", "eu", ""], ["NA", "EU", np.nan]),
        ((" ?", " Private"), ["?", "Private"], [" ?", " Private"]),
        (("Private",), ["?", "Private"], [np.nan, "Private"]),
        (("", "a", "A"), ["", " A", "a"], ["", "A", "a"]),
        ((1, 2), ["1.0", "2"], [1, 2]),
        (("01", "02"), ["1", "02"], ["01", "02"]),
        ((False, True), ["TRUE", "0"], [True, False]),
    ],
)
def test_levels_take_the_models_spelling(read, caplog, levels, cells, values):
    table = read("id,c\n" + "".join(f"k,{cell}\n" for cell in cells), [Expected("c", "category", levels)])
    assert_frame_equal(table[["c"]], pd.DataFrame({"c": values}))
    assert "not a level" not in caplog.text


def test_a_new_level_is_reported_and_a_doubtful_one_refused(read, caplog):
    assert list(read("c\nA\nA-\n", [Expected("c", "category", ("A", "B"))]).c) == ["A", "A-"]
    assert "line 3, column 'c': 'A-'" in caplog.text
    with pytest.raises(DataError, match="could be the level 'no' or 'NO'"):
        read("c\nNo\n", [Expected("c", "category", ("no", "NO"))])


def test_types(read):
    expected = [Expected("a", "number"), Expected("b", "number"), Expected("c", "number"), Expected("d")]
    table = read("a,b,c,d\nTrue,9007199254740993,1.0,1.5\nfalse,2,2e3,2\n", [*expected, Expected("e", required=False)])
    assert table.dtypes.tolist() == [bool, np.int64, np.int64, np.float64]
    assert table.b[0] == 2**53 + 1


def test_numbers_round_trip(read):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 4)) * 10.0 ** random.integers(-30, 30, (200, 4)))
    for header in (False, True, list("abcd")):
        table = read(frame.to_csv(index=False, header=header), UNNAMED, by_position=True)
        assert np.array_equal(table, frame)


def test_by_position_prefers_names_and_counts_columns(read):
    assert read("y,x3,x2,x1,x0\n9,3,2,1,0\n", UNNAMED, by_position=True).iloc[0, :4].tolist() == [0, 1, 2, 3]
    assert len(read("5,,,\n1,2,3,4\n", UNNAMED, by_position=True)) == 2
    with pytest.raises(DataError, match="takes 4 unnamed columns and the file has 5"):
        read("1,2,3,4,5\n", UNNAMED, by_position=True)


def test_a_first_row_that_counts_up_is_never_guessed_at(read):
    assert read("0,1,2\n5,1.5,7\n", UNNAMED[:3], by_position=True).to_numpy().tolist() == [[5, 1.5, 7]]
    with pytest.raises(DataError, match="header or data; use the header x0,x1,x2,x3"):
        read("0,1,2,3\n5,1,7,0\n", UNNAMED, by_position=True)


def test_kinds_are_inferred_when_nothing_is_expected(read):
    assert_frame_equal(
        read("Customers\n" + GERMAN, ()).set_index("id"), FRAME.set_axis(pd.Index(["007", "008", "009"], name="id"))
    )


def test_json_lines(read):
    assert_frame_equal(read(FRAME.to_json(orient="records", lines=True)), FRAME)


def test_parquet_keeps_its_numeric_types(read):
    pytest.importorskip("pyarrow")
    stored = FRAME.astype({"charge": "float32", "tenure": "int16"})
    assert_frame_equal(read(stored.astype({"HomeCity": "category", "tenure": "Int16"}).to_parquet()), stored)


def test_the_sheet_with_the_models_columns_is_read(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["an export"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_frame_equal(read_table(tmp_path / "book.xlsx", EXPECTED), FRAME)


@pytest.mark.parametrize(("module", "limit"), [(content, "MAX_BYTES"), (sheets, "MAX_CELLS")])
def test_limits(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(DataError, match="the limit is 10"):
        read(CLEAN)


def test_damage_gives_a_table_or_a_data_error(read):
    random = np.random.default_rng(0)
    refused = 0
    for attempt in range(300):
        damaged = bytearray(CLEAN.encode())
        for position in random.integers(len(damaged), size=4):
            damaged[position] = random.choice(list(b',;"\n\t .-0e\0\xff'))
        try:
            table = read(bytes(damaged), [EXPECTED, UNNAMED, ()][attempt % 3], by_position=attempt % 3 == 1)
            assert len(table) > 0
        except DataError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize(
    ("row", "key", "message"),
    [
        ("3", None, "from 0 to 2"),
        ("-1", None, "from 0 to 2"),
        ("abc", None, "--key"),
        ("7", "id", "no row has id '7'"),
        ("008", "id", r"2 rows have id '008' \(rows 1, 2\)"),
        ("007", "idd", "did you mean 'id'"),
    ],
)
def test_rows_that_cannot_be_picked(read, row, key, message):
    with pytest.raises(DataError, match=message):
        pick_row(read(CLEAN.replace("009", "008")), row, key)


@pytest.mark.parametrize("name", ["telco", "german", "adult"])
def test_real_tables_match_pandas(shared_data, name):
    frame = pd.read_csv(shared_data / f"{name}.csv", na_values=[" "]).drop(columns="customerID", errors="ignore")
    expected = [
        Expected(name, "number") if cells.dtype.kind in "if" else Expected(name, "category", tuple(set(cells)))
        for name, cells in frame.items()
    ]
    assert_frame_equal(read_table(shared_data / f"{name}.csv", expected)[list(frame)], frame)

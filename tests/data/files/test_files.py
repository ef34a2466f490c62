"""Each way of saving a table gives the clean table, or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gpm

CLEAN = pd.DataFrame(
    {
        "y": [1.5, -2.25, 1234.5],
        "größe, cm": [170, 180, 165],
        "dose": ["None", "low; late", "high"],
        "gap": [0.1, np.nan, 3e-20],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2023-12-24"]),
    }
)
TEXT = CLEAN.to_csv(index=False)


def read(folder, content, name="table.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return gpm.read_table(folder / name, **options)


def assert_clean(table):
    assert_frame_equal(table.reset_index(drop=True), CLEAN, check_dtype=False, atol=0, rtol=1e-15)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TEXT, {}),
        ("\ufeff" + TEXT.replace("\n", "\r\n"), {}),
        (TEXT.replace("\n", "\r"), {}),
        (CLEAN.to_csv(index=False, sep="\t"), {}),
        (CLEAN.to_csv(index=False, sep=";", decimal=","), {}),
        (CLEAN.to_csv(index=False, sep=";", decimal=","), {"decimal": ","}),
        (CLEAN.to_csv(index=False, sep=":"), {"separator": ":"}),
        (CLEAN.to_csv(na_rep="NA"), {}),
        (CLEAN.to_csv(na_rep="#DIV/0!"), {}),
        (CLEAN.to_csv(index=False, na_rep="-999"), {"missing": ["-999"]}),
        (TEXT.replace("1234.5", '"1,234.5"'), {"thousands": ","}),
        ("\n,,,,\n" + TEXT.replace("\n", "\n\n,,,,\n"), {}),
        (TEXT.replace("\n", ",\n"), {}),
        (TEXT.replace("y,", " y , ", 1).replace("high", " high "), {}),
        ("Trial of 2024\n\n" + TEXT, {"skip_rows": 1}),
        ("Trial of 2024\n" + TEXT, {}),
        (TEXT.encode("cp1252"), {"encoding": "cp1252"}),
        (TEXT.encode("mac_roman"), {"encoding": "mac_roman"}),
        (TEXT.encode("utf-16"), {"encoding": "utf-16"}),
        (TEXT.encode("utf-16-le"), {}),
        (gzip.compress(TEXT.encode()), {"name": "table.csv.gz"}),
        (CLEAN.to_parquet(), {"name": "table.parquet"}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_the_clean_table(tmp_path, content, options):
    assert_clean(read(tmp_path, content, **options))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Trial of 2024\n" + TEXT, {"skip_rows": 0}, "skip-rows"),
        ("Trial of 2024,,,,\n" + TEXT, {"skip_rows": 0}, "skip-rows"),
        (TEXT + "1,2,3,4,5,6\n", {}, "line 5"),
        (TEXT.encode("cp1252"), {"encoding": "utf-8"}, "encoding option"),
        ("n;y\n12.500;1\n987;2\n", {}, "'12.500' in line 2 .* --thousands"),
        (TEXT, {"name": "table.dta"}, "not a readable .dta"),
        (TEXT, {"as_text": ["dos"]}, "as_text names 'dos'"),
        (TEXT, {"encoding": "morse"}, "not a known encoding"),
        (TEXT, {"separator": "ab"}, "one ASCII character"),
        (TEXT.replace("gap", "y"), {}, "more than one column is named 'y'"),
        ("", {}, "no rows"),
        ("a,b\n", {}, "no rows"),
        (TEXT, {"name": "table.xlsx"}, "not a readable workbook"),
        (TEXT, {"name": "table.parquet"}, "not Parquet"),
        (TEXT, {"name": "table.csv.gz"}, "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_the_cause_is_named(tmp_path, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content, **options)


def test_an_unnamed_first_column_labels_the_rows(tmp_path):
    assert read(tmp_path, ",x\nOhio,1\nUtah,2\n").x.to_dict() == {"Ohio": 1, "Utah": 2}


@pytest.mark.parametrize(("mark", "written"), [(".", "."), (" ", "\u00a0")])
def test_only_groups_of_three_digits_are_thousands(tmp_path, mark, written):
    text = f"a;b;day\n1{written}234,5;1{written}234;23.01.2020\n7;12;24.01.2020\n"
    table = read(tmp_path, text, decimal=",", thousands=mark)
    assert table.iloc[0].tolist() == [1234.5, 1234, pd.Timestamp("2020-01-23")]


def test_a_header_cell_of_two_lines(tmp_path):
    table = read(tmp_path, '"mass\n(kg)",y\n1,2\n3,4\n')
    assert table.to_dict("list") == {"mass\n(kg)": [1, 3], "y": [2, 4]}


def test_one_column(tmp_path):
    assert read(tmp_path, "x\n1.5\n2\n").to_dict("list") == {"x": [1.5, 2]}


def test_workbooks(tmp_path):
    CLEAN.to_excel(tmp_path / "one.xlsx")
    assert_clean(gpm.read_table(tmp_path / "one.xlsx"))
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"].write(0, 0, "A title")
    assert_clean(gpm.read_table(tmp_path / "two.xlsx"))
    with pytest.raises(ValueError, match="sheet option .* one of 'Notes', 'Data'"):
        gpm.read_table(tmp_path / "two.xlsx", sheet="Dat")
    assert_clean(gpm.read_table(tmp_path / "two.xlsx", sheet="Data", skip_rows=1))


def test_a_file_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("gpm.data.limits.MOST_CELLS", 10)
    with pytest.raises(ValueError, match="over the limit of 10"):
        read(tmp_path, TEXT)


def test_a_mark_for_missing_values_may_be_padded(tmp_path):
    table = read(tmp_path, "f ;x ;y\nNA ;NA ;1\na ;1234,5 ;2\nb ;-2 ;3\n", decimal=",")
    assert_frame_equal(
        table, pd.DataFrame({"f": [None, "a", "b"], "x": [None, 1234.5, -2], "y": [1, 2, 3]})
    )


def test_text_in_a_late_piece_leaves_the_earlier_numbers_as_they_were_written(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("gpm.data.files.delimited._PIECE_CELLS", 1)
    table = read(tmp_path, "x;y\n" + "1,125;0,5\n" * 1500 + "−2,5;1\n")
    assert table.x.tolist() == [1.125] * 1500 + [-2.5]


def trial():
    rng = np.random.default_rng(3)
    values = {name: rng.normal(10, 3, 30).round(2) for name in "xy"}
    return pd.DataFrame({"site": ["north", "south", "west"] * 10, **values})


@pytest.mark.parametrize("statistic", ["mean", "median", "sum"])
@pytest.mark.parametrize("between", ["", "\n", "\nBy site\n"])
@pytest.mark.parametrize("sites", [{}, {"north": 1, "south": 2, "west": 3}])
def test_a_second_table_of_statistics_by_group_is_left_out(
    tmp_path, caplog, statistic, between, sites
):
    rows = trial().assign(site=lambda rows: rows.site.map(lambda site: sites.get(site, site)))
    second = rows.groupby("site").agg(statistic).round(2).to_csv()
    table = read(tmp_path, rows.to_csv(index=False) + between + second)
    assert_frame_equal(table.reset_index(drop=True), rows, check_dtype=False)
    assert "3 rows of statistics by group" in caplog.text


def test_more_observations_under_a_repeated_header_stay(tmp_path, caplog):
    table = read(tmp_path, trial()[:27].to_csv(index=False) + trial()[27:].to_csv(index=False))
    assert_frame_equal(table.reset_index(drop=True), trial(), check_dtype=False)
    assert "below a note as observations, from 'north" in caplog.text


@pytest.mark.parametrize("mark", ["#", "# "])
@pytest.mark.parametrize("order", [["site", "x", "y"], ["x", "y", "site"]])
@pytest.mark.parametrize("index", [False, True])
def test_a_row_that_is_commented_out_is_left_out(tmp_path, caplog, mark, order, index):
    lines = trial()[order].to_csv(index=index).splitlines()
    lines[5] = mark + lines[5]
    table = read(tmp_path, "\n".join(lines)).reset_index(drop=True)
    assert_frame_equal(table, trial()[order].drop(4).reset_index(drop=True), check_dtype=False)
    assert "1 of the rows as commented out" in caplog.text


def test_a_label_that_starts_with_a_hash_stays(tmp_path, caplog):
    assert len(read(tmp_path, trial().replace("west", "#2 pit").to_csv(index=False))) == 30
    assert "kept 10 of the rows" in caplog.text
    ranked = trial().assign(site=[f"#{rank}" for rank in range(30)])
    assert len(read(tmp_path, ranked.to_csv(index=False))) == 30


@pytest.mark.parametrize(
    ("levels", "is_told"),
    [
        (["R 100", "R 250", "R 1 200"], True),
        (["RM9.50", "RM10.50", "RM12"], True),
        (["R 1", "R 2", "R 3"], False),
    ],
)
def test_amounts_in_a_doubtful_currency_are_not_a_factor_in_silence(caplog, levels, is_told):
    gpm.Model("y ~ x + price", trial().assign(price=levels * 10))
    assert ("'price' as a factor" in caplog.text and "amounts" in caplog.text) == is_told

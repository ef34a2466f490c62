"""One table, in the forms that people save it in, gives one design and a line on what was done."""

import datetime as dt
import re
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import gpm
from gpm.cli import main
from gpm.data.files import read_file
from gpm.data.files.descriptives import descriptives_in
from gpm.data.formula import from_formula

N = 40
rng = np.random.default_rng(7)
CLEAN = pd.DataFrame(
    {
        "site": rng.choice(["Lyon", "Porto", "Zürich"], N),
        "visit": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=N), "D"),
        "weight": rng.integers(45, 70, N),
        "price": rng.uniform(100, 4000, N).round(2),
        "count": rng.integers(1, 30, N) * 500,
        "y": rng.normal(size=N).round(3),
    }
)
EXPECTED = from_formula("y ~ .", CLEAN).rows


def csv(sep=",", **columns):
    written = {name: CLEAN[name].map(write) for name, write in columns.items()}
    return CLEAN.assign(**written).to_csv(index=False, sep=sep)


def dated(form):
    return csv(visit=lambda day: day.strftime(form))


def european(form):
    return lambda number: format(number, form).translate(str.maketrans(",.", ".,"))


TEXT = csv()
HEADER, BODY = TEXT.split("\n", 1)
SUMS = ",".join(f"{value:.6g}" for value in CLEAN.iloc[:, 2:].sum())
MEANS = ",".join(f"{value:.4g}" for value in CLEAN.iloc[:, 2:].mean())
DESCRIBED = CLEAN.iloc[:, 2:].describe().reindex(columns=CLEAN.columns[1:])
FORMS = {
    "clean.csv": (TEXT, ""),
    "aligned.dat": (CLEAN.to_string(index=False), ""),
    "header_case.csv": (f"{HEADER.upper()}\n{BODY}", ""),
    "r_row_names.tsv": (CLEAN.to_csv(sep="\t", index_label=False), ""),
    "unicode_text.txt": (csv("\t").encode("utf-16"), ""),
    "windows.csv": (TEXT.replace("\n", "\r\n").encode("cp1252"), "Windows-1252"),
    "sep_line.csv": ("sep=;\n" + csv(";"), "sep="),
    "comment.tsv": ("# exported from the registry\n" + csv("\t"), "registry"),
    "comment.dat": ("# the rows of a survey\n" + csv(" "), "survey"),
    "title.csv": ("Clinic survey,,,,,\nExported:,2024-12-01,,,,\n,,,,,\n" + TEXT, "Clinic survey"),
    "upper_header.csv": (",,Measures,,,\n" + TEXT, "Measures"),
    "offset_header.csv": (",Details,,Measures,,,,\n" + re.sub("(?m)^(?=.)", ",,", TEXT), "Details"),
    "padded.csv": (TEXT.replace("Lyon", "Lyon\0", 1), ""),
    "units_row.csv": (f"{HEADER}\n,,kg,EUR,n,\n{BODY}", "kg EUR"),
    "footnote.csv": (TEXT + "\nSource: a, b, c, d, e, f, and g\n", "Source"),
    "close_footnote.csv": (TEXT + "* provisional,,,,,\n", "provisional"),
    "repeated_header.csv": (TEXT.replace("\nLyon", f"\n{HEADER}\nLyon", 2), "notes"),
    "totals.csv": (TEXT + f"Total,,{SUMS}\nMean,,{MEANS}\n", "'Total', 'Mean'"),
    "described.csv": (TEXT + DESCRIBED.to_csv(header=False), "'count', 'mean', 'std'"),
    "described_first.csv": (
        f"{HEADER}\n{DESCRIBED.round(2).to_csv(header=False)}{BODY}",
        "'count', 'mean', 'std'",
    ),
    "means_in_german.csv": (TEXT + f"Mittelwert,,{MEANS}\n", "Mittelwert"),
    "means_unlabelled.csv": (TEXT + f",,{MEANS}\n", "totals"),
    "extremes.csv": (
        TEXT + DESCRIBED.loc[["max", "count"]].set_axis(["Maximum", "N"]).to_csv(header=False),
        "'Maximum', 'N'",
    ),
    "side_note.csv": (
        TEXT.replace("\n", ",,,\n")
        .replace(",,,\nLyon", ",,checked,3\nLyon", 2)
        .replace("y,,checked,3", "y,,,"),
        "beside the table",
    ),
    "column_numbers.csv": (f"{HEADER}\n(1),(2),(3),(4),(5),(6)\n{BODY}", "notes"),
    "units_with_digits.csv": (f"{HEADER}\n,,kg,$1000,n,points\n{BODY}", "kg"),
    "dates_with_weekdays.csv": (dated("%a %d/%m/%Y"), "'visit' as dates"),
    "totals_first.csv": (f"{HEADER}\nAll sites,,{SUMS}\n{BODY}", "All sites"),
    "totals_unlabelled.csv": (f"{HEADER}\n,,{SUMS}\n{BODY}", "totals"),
    "totals_among_dates.csv": (TEXT + f",Total,{SUMS}\n", "Total"),
    "decimal_comma.csv": (CLEAN.to_csv(index=False, sep=";", decimal=","), "decimal"),
    "thousands.csv": (
        csv(";", price=european(",.2f"), count=european(","), y=european("")),
        "'count' as numbers",
    ),
    "money.csv": (csv(price="${:,.2f}".format, weight="{}%".format), "'price' as numbers"),
    "units.csv": (csv(weight="{} kg".format), "'weight' as numbers"),
    "minus.csv": (csv(y=lambda y: str(y).replace("-", "−")), "'y' as numbers"),
    "brackets.csv": (csv(y=lambda y: f"({-y})" if y < 0 else y), "'y' as numbers"),
    "spellings.csv": (
        TEXT.replace("Zürich", "ZÜRICH", 1).replace("Zürich", "Zu\u0308rich ", 1),
        "ZÜRICH",
    ),
    **{
        f"dates_{number}.csv": (dated(form), "'visit' as dates")
        for number, form in enumerate(
            ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y/%m/%d", "%d-%b-%y", "%A, %B %d, %Y 12:00 AM"]
        )
    },
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="table.csv"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def assert_clean(table, formula="y ~ ."):
    rows = from_formula(formula, table).rows
    assert_allclose(np.c_[rows.X, rows.y], np.c_[EXPECTED.X, EXPECTED.y])


@pytest.mark.parametrize("for_model", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_design(name, for_model, caplog):
    content, said = FORMS[name]
    assert_clean(read_file(saved(content, name), for_model=for_model))
    # A model that is left some text to read has a line of its own.
    assert len(caplog.messages) == bool(said) + (for_model and name == "thousands.csv")
    assert said in caplog.text


def test_a_workbook_with_an_offset_table_times_and_durations():
    with pd.ExcelWriter("book.xlsx") as book:
        CLEAN.to_excel(book, index=False, startrow=3, startcol=2)
        sheet = book.sheets["Sheet1"]
        sheet.write(0, 1, "A title")
        sheet.write_row(3, 8, ["start", "lasted"])
        clock, span = (book.book.add_format({"num_format": form}) for form in ("hh:mm", "[h]:mm"))
        for row in range(N):
            sheet.write_datetime(4 + row, 8, dt.time(row % 7 + 6, 30), clock)
            sheet.write_datetime(4 + row, 9, dt.timedelta(hours=row**2), span)
    table = gpm.read_table("book.xlsx")
    assert_clean(table, "y ~ . - start - lasted")
    hours = np.c_[np.arange(N) % 7 + 6.5, np.arange(N) ** 2]
    assert_allclose(from_formula("y ~ start + lasted", table).rows.X, hours / 24, atol=1e-9)


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_statistical_files_with_value_labels(suffix):
    if suffix == "xpt":
        pyreadstat.write_xport(CLEAN, "table.xpt")
    else:
        codes, levels = pd.factorize(CLEAN.site, sort=True)
        labels = {"site": dict(enumerate(levels)), "weight": {int(CLEAN.weight[0]): "usual"}}
        write = getattr(pyreadstat, f"write_{suffix}")
        write(CLEAN.assign(site=codes), f"table.{suffix}", variable_value_labels=labels)
    assert_clean(gpm.read_table(f"table.{suffix}"))


def refusal(content, capsys):
    assert main(["select", saved(content), "--response", "y"]) == 1
    return capsys.readouterr().err


def works(options, response="y"):
    return main(["select", "table.csv", "--response", response, *shlex.split(options)]) == 0


def test_ambiguous_files_name_an_option_that_settles_them(capsys):
    assert re.search("no header.*--no-header", refusal(BODY, capsys))
    assert_clean(gpm.read_table("table.csv", header=False), "x6 ~ .")
    assert works("--no-header", "x6")

    message = refusal(csv(weight="{} kg".format).replace("kg", "lb", 1), capsys)
    assert re.search("'weight' mixes units.*kg.*row 1 has '.. lb'", message)
    assert works(re.search("--missing .* --drop-missing", message)[0])

    message = refusal(csv(visit=lambda day: f"{day.day % 12 + 1}/{day.month}/2024"), capsys)
    assert "--date-order dmy or --date-order mdy" in message
    assert works("--date-order mdy")
    assert works("--exclude visit")
    days = gpm.read_table("table.csv", date_order="dmy").visit
    assert days.dt.month.tolist() == CLEAN.visit.dt.month.tolist()


@pytest.mark.parametrize(
    ("name", "options"),
    [("decimal_comma.csv", {"decimal": "."}), ("dates_1.csv", {"date_order": "dmy"})],
)
def test_an_option_wins_over_a_guess(name, options):
    with pytest.raises(ValueError, match=r"looks numeric|dates as text"):
        from_formula("y ~ .", gpm.read_table(saved(FORMS[name][0]), **options))


def test_all_faults_come_in_one_message_whose_advice_works(capsys):
    table = CLEAN.assign(
        **{"Patient id": [f"P{row}" for row in range(N)]},
        weight=["n.d.", *CLEAN.weight[1:]],
        notes=["late", "early", *[None] * (N - 2)],
        blank=None,
    )
    message = refusal(table.to_csv(index=False), capsys)
    assert "4 faults" in message
    assert f"Leaving out 'notes' keeps {N} complete rows" in message
    assert "~ . - `Patient id`" in message
    advice = re.findall(r"--exclude (?:'[^']*'|\w+)|--missing .* --drop-missing", message)
    assert works(" ".join(advice))


def test_na_can_be_kept_as_a_level(capsys):
    table = CLEAN.assign(site=["NA", "NA", "NA", "EU"] * 10, price=["NA", *CLEAN.price[1:]])
    message = refusal(table.to_csv(index=False), capsys)
    assert re.search(r"'site' \(30\), 'price' \(1\).*--as-text site", message)
    table = gpm.read_table("table.csv", as_text=["site"])
    design = from_formula("y ~ site + price", table, drop_missing=True)
    assert (design.terms.columns, design.dropped_rows) == (("site[T.NA]", "price"), 1)


@pytest.mark.parametrize(
    "text",
    [
        "firm,sales,y\nShell,5,1\nEni,3,7\nBP,9,2\nTotal,6,4\n",
        "grade,x,y\n" + "Good,1,3\nPoor,3,1\n" * 4 + "Average,2,2\n" * 2,
        "a,b,y\n1,1,5\n" + "0,0,1\n" * 8 + "1,1,2\n",
        "country,2019,2020\nPeru,2025,7\nChad,3,4\n",
        "0,1,2\n5,3,1\n4,7,2\n",
        "# of rooms,y\n1,2\n3,4\n",
        "f,x,y\nLyon,1,2\nLyon,,\nNice,3,4\n",
    ],
)
def test_observations_that_look_like_something_else_stay(text):
    table = gpm.read_table(saved(text))
    assert [",".join(table), len(table)] == [text.split("\n")[0], text.count("\n") - 1]


@pytest.mark.parametrize("decimals", [0, 1, 3])
def test_no_observation_is_taken_for_a_statistic(decimals):
    rng = np.random.default_rng(0)
    for _ in range(100):
        values = rng.normal(1, 1, (rng.integers(9, 40), rng.integers(1, 5))).round(decimals)
        assert descriptives_in(pd.DataFrame(values)) == []


def test_the_centre_point_of_a_design_stays():
    corners = [[a, b, 5 + a + 2 * b] for a in (-1, 1) for b in (-1, 1)]
    assert descriptives_in(pd.DataFrame([*corners, *corners, [0, 0, 5], [0, 0, 5]])) == []


@pytest.mark.parametrize(
    "text", [FORMS["thousands.csv"][0], csv(count="{:,} lb".format)], ids=["points", "commas"]
)
def test_new_rows_that_show_no_decimal_mark_take_that_of_the_fitted_file(text):
    count = CLEAN["count"].max()
    written = european(",")(count) if ";" in text else f'"{count:,} lb"'
    for name, value in {"plain": count, "written": written}.items():
        new = ["--predict", saved(f"count\n{value}\n", "new.csv"), "--predictions", f"{name}.csv"]
        assert main(["fit", saved(text), "--formula", "y ~ count", "--seed", "1", *new]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("written.csv"), pd.read_csv("plain.csv"))


def test_the_means_of_groups_are_left_out():
    lines = [
        group.to_csv(index=False, header=False)
        + f"{site} Average,,{','.join(map(str, group.iloc[:, 2:].mean().round(4)))}\n"
        for site, group in CLEAN.groupby("site")
    ]
    table = gpm.read_table(saved(f"{HEADER}\n{''.join(lines)}"))
    assert sorted(table.y) == sorted(CLEAN.y)


def test_a_date_without_a_year_is_no_number(capsys):
    assert "without a year" in refusal(dated("%d-May"), capsys)


def test_numpys_header_loses_its_comment_mark():
    np.savetxt("table.csv", CLEAN[["weight", "y"]], delimiter=",", header="weight,y")
    assert list(gpm.read_table("table.csv")) == ["weight", "y"]


@pytest.mark.parametrize("mark", ["..", ":", "\\N", "<NA>"])
def test_the_gaps_of_databases_and_statistical_offices(mark):
    table = gpm.read_table(saved(f"x,y\n1.5,2\n{mark},3\n2.5,4\n"))
    assert_allclose(table.x, [1.5, np.nan, 2.5])


class TestTextInFrames:
    def design(self, values, term="x"):
        return from_formula(f"y ~ {term}", CLEAN.assign(x=np.resize(np.array(values, object), N)))

    @pytest.mark.parametrize(
        ("values", "numbers"),
        [
            (["51 kg", "62kg", "70 KG", "64"], [51, 62, 70, 64]),
            (["1 year", "2 years", "5 years"], [1, 2, 5]),
            (["1-year", "2-year", "5-year"], [1, 2, 5]),
            (["Fr. 35.-", "Fr. 12.50", "Fr. 8.-"], [35, 12.5, 8]),
            (["Rs. 100", "Rs. 250", "Rs. 75"], [100, 250, 75]),
            (["35.5-", "12.5", "8.5-"], [-35.5, 12.5, -8.5]),
            (["1,5", "2", "-1.234,5"], [1.5, 2, -1234.5]),
            (["$1,000", "-$25", "($3)"], [1000, -25, -3]),
            (["08:30", "12:00 AM", "6:00 pm"], [8.5 / 24, 0, 0.75]),
            (["1970-02", "1970-01", "1971-01"], [31, 0, 365]),
            (["Feb-70", "Jan-70", "Jan-71"], [31, 0, 365]),
            ([1.5, "２.５", 4], [1.5, 2.5, 4]),
        ],
    )
    def test_quantities(self, values, numbers, caplog):
        design = self.design(values)
        assert_allclose(design.rows.X[: len(values), 0], numbers)
        assert_allclose(design.encode({"x": values[:1]}), [numbers[:1]])
        assert "Read 'x' as" in caplog.text
        assert self.design(values, "C(x)").terms.widths == [len(values) - 1]

    @pytest.mark.parametrize(
        ("values", "width", "said"),
        [
            (["West", "West", "west", "East"], 1, "Merged 'west' into 'West'"),
            (["AA", "Aa", "aa"], 2, "apart"),
            (["AA", "Aa", "aa", "unknown"], 3, "apart"),
            (["18-24", "25-34", "65+"], 2, "as a factor"),
            (["<25", "25-29", "30-35", ">35"], 3, "as a factor"),
            (["<1l", "1-1.5l", "1.5-2l", ">2l"], 3, "as a factor"),
            (["0", "1", "2–5", ">5"], 3, "as a factor"),
            (["1st", "2nd", "3rd"], 2, "as a factor"),
            (["<=20", "20-50", ">50"], 2, "as a factor"),
        ],
    )
    def test_factors(self, values, width, said, caplog):
        assert self.design(values).terms.widths == [width]
        assert said in caplog.text

    def test_a_categorical_means_what_it_says(self, caplog):
        levels = pd.Categorical(np.resize(["West", "west", "5 kg"], N))
        assert from_formula("y ~ x", CLEAN.assign(x=levels)).terms.widths == [2]
        assert not caplog.text

    def test_the_formulas_own_spelling_is_the_usual_one(self):
        design = self.design(["Dead", "Dead", "dead", "alive"], 'I(x == "dead")')
        assert design.rows.X[:4, 0].tolist() == [1, 1, 1, 0]

    def test_one_stray_among_many_values_is_found(self):
        frame = pd.DataFrame(
            {"y": np.sin(np.arange(3000)), "x": [f"${7 * n:,}.5" for n in range(3000)]}
        )
        assert_allclose(from_formula("y ~ x", frame).rows.X[:, 0], 7 * np.arange(3000) + 0.5)
        frame.loc[2900, "x"] = "€5"
        with pytest.raises(ValueError, match="mixes units.*row 2900 has '€5'"):
            from_formula("y ~ x", frame)

    def test_new_rows_must_have_the_same_unit(self):
        with pytest.raises(ValueError, match="row 0 has '9 lb'"):
            self.design(["51 kg", "62 kg", "70 kg"]).encode({"x": ["9 lb"]})

    def test_arrow_and_polars_types(self):
        site = pa.array(CLEAN.site.tolist())
        table = pa.Table.from_pandas(CLEAN)
        for column in site.cast(pa.string_view()), site.cast(pa.large_string()):
            other = table.set_column(0, "site", column)
            assert_clean(other)
            assert_clean(other.to_pandas(types_mapper=pd.ArrowDtype))
        coded = pa.table({"y": CLEAN.y, "k": pa.array(np.arange(N) % 3).dictionary_encode()})
        assert from_formula("y ~ k", coded.to_pandas(types_mapper=pd.ArrowDtype)).terms.widths == [
            2
        ]
        assert_clean(pl.from_pandas(CLEAN).cast({"count": pl.Int128}))
        assert_allclose(self.design([dt.time(6), dt.time(12)]).rows.X[:2, 0], [0.25, 0.5])


class TestParquet:
    TABLE = CLEAN.assign(k=np.resize([10, 2, 5], N))

    def same_read_or_streamed(self, formula, **options):
        whole, tall = (
            from_formula(formula, data, **options) for data in (gpm.read_table("pq"), "pq")
        )
        assert whole.terms.columns == tall.terms.columns
        assert_allclose(whole.statistics.log_null_marginal, tall.statistics.log_null_marginal)
        assert_allclose(whole.statistics.column_scales, tall.statistics.column_scales)
        return whole

    @pytest.mark.parametrize(
        "write",
        [
            lambda table: table.astype({"k": "category"}).to_parquet("pq", partition_cols=["site"]),
            lambda table: table.to_parquet("pq", partition_cols=["k"]),
            lambda table: pl.from_pandas(table).write_parquet("pq", partition_by="k"),
        ],
    )
    def test_integer_categories_and_keys_are_factors(self, write):
        write(self.TABLE)
        assert self.same_read_or_streamed("y ~ k").terms.columns == ("k[T.5]", "k[T.10]")

    def test_text_is_read_alike(self):
        sites = ["lyon", *CLEAN.site[1:]]
        text = self.TABLE.assign(site=sites, weight=CLEAN.weight.map("{} kg".format))
        text.to_parquet("pq", partition_cols=["k"])
        assert self.same_read_or_streamed("y ~ site + weight").terms.widths.tolist() == [2, 1]

    def test_a_null_key_is_a_missing_value(self):
        pl.from_pandas(self.TABLE.assign(site=[None, *CLEAN.site[1:]])).write_parquet(
            "pq", partition_by="site"
        )
        assert self.same_read_or_streamed("y ~ site", drop_missing=True).dropped_rows == 1

    def test_a_column_that_the_first_file_lacks_is_named(self, tmp_path):
        (tmp_path / "pq").mkdir()
        CLEAN[:9].drop(columns="price").to_parquet("pq/a.parquet")
        CLEAN[9:].to_parquet("pq/b.parquet")
        for data in gpm.read_table("pq"), "pq":
            with pytest.raises(ValueError, match="missing.*'price'|'price' is missing"):
                from_formula("y ~ .", data)


@pytest.mark.parametrize(
    ("name", "term"),
    [("x.1", "log(x.1)"), ("yield", "log(yield)"), ("Discount %", "Discount % + weight")],
)
def test_advice_on_names_works_as_typed(name, term):
    table = CLEAN.rename(columns={"price": name})
    with pytest.raises(ValueError, match="backticks") as caught:
        from_formula(f"y ~ {term}", table)
    assert name in from_formula(str(caught.value).split("Write ")[1], table).terms.names[0]


def test_a_huge_basis_is_refused_at_once():
    with pytest.raises(ValueError, match="over the limit"):
        from_formula("y ~ poly(price, 10**9)", CLEAN)


def test_a_file_of_new_rows_is_read_as_the_training_file_was(capsys):
    dated_us = {"visit": lambda day: day.strftime("%m/%d/%Y"), "weight": "{} kg".format}
    line = f"fit {saved(csv(**dated_us))} --formula y~visit+weight --seed 1 --predict new.csv"
    means = []
    for row in "01/02/2024,50 kg", "2024-01-02,50":
        saved(f"visit,weight\n{row}\n", "new.csv")
        assert main([*line.split(), "--predictions", "out.csv"]) == 0
        means.append(pd.read_csv("out.csv")["mean"][0])
    assert means[0] == pytest.approx(means[1])
    saved("visit,weight\n01/02/2024,110 lb\n", "new.csv")
    assert main(line.split()) == 1
    assert "row 1 has '110 lb'" in capsys.readouterr().err

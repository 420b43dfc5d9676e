"""Rows that sum up others are found by their arithmetic, and no ordinary row is taken for one."""

import itertools

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.worksheet.table import Table as ExcelTable
from pandas.testing import assert_frame_equal

from pdl_core import read_table
from pdl_core.data.reading import read_cells
from pdl_core.data.spec import ReadOptions

NUMBERS = ["load", "speed", "wear"]


def measurements(n=18, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "part": [f"P-{i + 1}" for i in range(n)],
            "alloy": np.sort(np.resize(["brass", "steel", "zinc"], n)),
            "load": random.uniform(10, 90, n).round(1),
            "speed": random.integers(200, 900, n),
            "wear": random.lognormal(0, 0.5, n).round(2),
        }
    )


TABLE = measurements()


def line(label, values, digits=2):
    return ",".join([label, "", *("" if pd.isna(v) else f"{round(v, digits):g}" for v in values)]) + "\n"


def below(*rows, table=TABLE):
    return table.to_csv(index=False) + "".join(rows)


def of(statistic, **arguments):
    return getattr(TABLE[NUMBERS], statistic)(**arguments)


def with_subtotals(label, statistic="sum", order=1):
    parts = [TABLE.head(0).to_csv(index=False)]
    for alloy, rows in TABLE.groupby("alloy"):
        parts += [
            rows.to_csv(index=False, header=False),
            line(label.format(alloy), rows[NUMBERS].agg(statistic)),
        ][::order]
    return "".join(parts)


SUMMARIES = {
    "sum": below(line("Yhteensä", of("sum"))),
    "sum without a label": below(line("", of("sum"))),
    "sum of one column": below(line("合計", [None, None, TABLE.wear.sum()])),
    "sum beside a ratio": below(line("All", [*of("sum")[:2], 0.123])),
    "sum beside a mean": below(line("", [TABLE.load.mean(), *of("sum")[1:]])),
    "sum of numbers that are shown rounded": below(line("Σ", of("sum").add([0.2, 1, -0.01]))),
    "mean": below("\n", line("Среднее", of("mean"))),
    "mean of one column": below(line("Ø", [None, None, TABLE.wear.mean()])),
    "mean with the data's digits": below(
        line("Moy.", of("mean").mask([True, True, False], of("mean").round()))
    ),
    "median": below(line("Mediana", of("median"))),
    "count first": below(line("n", of("count")), line("x", of("mean")), line("s", of("std", ddof=0))),
    "describe": below(*(line(name, row, 4) for name, row in TABLE.describe().iterrows())),
    "extremes": below("\n", line("lo", of("min")), line("hi", of("max"))),
    "a statistic that is unknown": below(line("m", of("mean")), line("skew", of("skew"))),
    "under a heading and above a note": below("\nStatistik,,,,\n", line("m", of("mean")), "\nby hand,,,,\n"),
    "mean ± deviation": below(
        "m,," + ",".join(f"{TABLE[c].mean():.2f} ± {TABLE[c].std():.2f}" for c in NUMBERS)
    ),
    "subtotals": with_subtotals("{} totaal") + line("Eindtotaal", of("sum")),
    "subtotals with one label": with_subtotals("Zwischensumme"),
    "subtotals without a label": with_subtotals(""),
    "means of groups": with_subtotals("mean", "mean"),
    "means of groups at the end": below(
        *(line(f"mean {name}", rows[NUMBERS].mean()) for name, rows in TABLE.groupby("alloy"))
    ),
    "total first": below().replace("wear\n", "wear\n" + line("World", of("sum"))),
    "mean and deviation first": below().replace(
        "wear\n", "wear\n" + line("M", of("mean")) + line("SD", of("std"))
    ),
    "subtotals above their rows": with_subtotals("{}", order=-1),
    "a pivot table": with_subtotals("{}", order=-1) + line("Gesamtergebnis", of("sum")),
    "geometric mean": below(line("GM", np.exp(np.log(TABLE[NUMBERS]).mean()))),
    "an unknown statistic between known ones": below(
        line("m", of("mean")), line("CI95", 1.96 * of("sem")), line("n", of("count"))
    ),
    "decimal commas": below(line("Summe", of("sum"))).replace(",", ";").replace(".", ","),
}


@pytest.mark.parametrize("form", SUMMARIES)
def test_summary_rows_are_skipped_with_a_notice(write, form):
    with pytest.warns(UserWarning, match="Skipped row") as notices:
        assert_frame_equal(read_table(write(SUMMARIES[form])), TABLE)
    assert "summary of other rows" in str(notices[0].message)


@pytest.mark.parametrize("label", ["", "Media,"])
@pytest.mark.parametrize("statistic", ["sum", "mean", "std"])
def test_among_numbers_only(write, label, statistic):
    cells = [f"{value:.3f}" for value in of(statistic).iloc[int(bool(label)) :]]
    with pytest.warns(UserWarning, match="Skipped row 20"):
        table = read_table(write(below(label + ",".join(cells), table=TABLE[NUMBERS])))
    assert_frame_equal(table, TABLE[NUMBERS])


def test_a_total_of_a_few_rows_that_differ_in_scale(write):
    table = pd.DataFrame(np.outer([0.3, 2.1, 17, 940], [1.01234, 1.13579, 0.97531]).round(4), [*"abcd"])
    table.loc["e"] = table.sum()
    with pytest.warns(UserWarning, match="Skipped row 6"):
        assert len(read_table(write(table.round(4).add_prefix("m").to_csv(index_label="set")))) == 4


def test_means_and_deviations_of_triplicates(write):
    random, text = np.random.default_rng(1), "dose,repeat,signal\n"
    for dose in (1, 2, 5, 10):
        signals = random.normal(20 * dose, 2, 3).round(1)
        text += "".join(f"{dose},{name},{signal}\n" for name, signal in zip("ABC", signals, strict=True))
        text += f"{dose},avg,{signals.mean():.2f}\n,sd,{signals.std(ddof=1):.2f}\n"
    with pytest.warns(UserWarning, match="Skipped rows 5, 6, 10, 11"):
        assert "".join(read_table(write(text))["repeat"]) == "ABC" * 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", ["Total", "Mean", "Sum", "Grand Total", "Average:"])
def test_a_label_alone_drops_no_row(write, label):
    assert read_table(write(below(f"{label},zinc,31.5,420,0.77\n")))["part"].iloc[-1] == label


@pytest.mark.filterwarnings("error")
def test_a_blank_sample_is_not_the_rounded_mean_of_small_numbers(write):
    small = TABLE.assign(**{name: (TABLE[name] / TABLE[name].max() / 3).round(4) for name in NUMBERS})
    assert len(read_table(write(below("\nblank,,0,0,0\n", table=small)))) == 19


def test_a_stale_total_stays_with_a_notice_whose_advice_removes_it(write):
    path = write(below(line("Total", of("sum") * 0.95)))
    with pytest.warns(UserWarning, match="Row 20 is used, although it resembles the sum.*::skip=20 "):
        assert len(read_table(path)) == 19
    assert_frame_equal(read_table(f"{path}::skip=20"), TABLE)


@pytest.mark.parametrize("note", ["", "redo"])
def test_a_last_row_of_middle_settings_without_a_result_gets_no_notice(write, note):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.choice([2, 4, 6], (30, 3)) * [1, 10, 5], columns=[*"abc"])
    table = table.assign(ph=random.normal(7, 1, 30).round(1), y=random.normal(50, 9, 30).round(1), note="")
    last = f"4,40,20,{table.ph.mean():.1f},,{note}\n"
    cells = read_cells(
        write(table[(table.a != 4) | (table.b != 40)].to_csv(index=False) + last), ReadOptions()
    )
    assert cells.frame["y"].iloc[-1] == "" and not cells.notices


def test_an_odd_row_after_the_summaries_stays_with_a_notice(write):
    path = write(below(line("m", of("mean")), line("CI95", 1.96 * of("sem"))))
    assert "Row 21 is used" in read_cells(path, ReadOptions()).notices[-1]


@pytest.mark.filterwarnings("error")
def test_every_row_can_be_had(write):
    path = write(SUMMARIES["subtotals"])
    assert len(read_table(path, skip="none")) == 22
    assert len(read_table(f"{path}::skip=none,2-4::skip=22-")) == 17
    table = read_cells(path, ReadOptions(), every_row=True)
    assert (len(table.frame), table.summaries) == (22, (8, 15, 22, 23))


def test_the_totals_row_that_excel_declares_is_skipped_whatever_it_holds(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Plain")):
        for row in [NUMBERS, *TABLE[NUMBERS].to_numpy().tolist(), [50.5, 300, 1.11]]:
            sheet.append(row)
    book.active.add_table(ExcelTable(displayName="Runs", ref="A1:C20", totalsRowCount=1))
    book.save(path := tmp_path / "book.xlsx")
    with pytest.warns(UserWarning, match="Skipped row 20|Read the sheet"):
        assert len(read_table(path)) == 18
    assert len(read_table(path, sheet="Plain")) == 19


def ordinary_table(random):
    """Columns of the kinds that equal a sum or a mean by chance, and rows that look odd by chance."""
    n = int(random.choice([3, 4, 5, 7, 9, 12, 17, 25, 41, 80]))
    steps = np.arange(n)
    shuffled = random.permutation(n)
    kinds = [
        lambda: random.integers(0, random.choice([2, 3, 5, 10]), n),
        lambda: random.integers(-3, 4, n),
        lambda: random.poisson(random.choice([0.2, 3, 30]), n),
        lambda: random.choice([100, 200, 300, 500], n),
        lambda: np.full(n, random.choice([0, 1, 2.5, n - 1])),
        lambda: steps * random.choice([1, 2, 0.5]) + random.integers(2),
        lambda: shuffled * random.integers(1, 4) + random.integers(3),
        lambda: shuffled**2,
        lambda: 2.0 ** np.minimum(steps, 40),
        lambda: np.cumsum(random.integers(0, 3, n)),
        lambda: random.normal(size=n).round(random.integers(4)),
        lambda: random.lognormal(0, 2, n).round(random.integers(3)),
    ]
    chosen = random.choice(len(kinds), random.integers(1, 4))
    table = pd.DataFrame({f"x{j}": kinds[random.choice(chosen)]() for j in range(random.integers(2, 8))})
    if random.random() < 0.4:
        table = table.mask((random.random(table.shape) < 0.1) & (np.arange(table.shape[1]) > 0))
    if random.random() < 0.5:
        labels = random.choice(["a", "b", "Total", "Mean", "control"], n, p=[0.5, 0.35, 0.05, 0.05, 0.05])
        table.insert(
            0, "label", labels if random.random() < 0.6 else [*(f"S{i}" for i in steps[1:]), "Total"]
        )
    lines = table.to_csv(index=False, float_format="%.15g").splitlines(keepends=True)
    if random.random() < 0.2:
        lines.insert(random.choice([n, random.integers(2, n + 1)]), "\n")
    return "".join(lines), n


def test_no_row_of_random_tables_is_dropped(write):
    random = np.random.default_rng(13)
    for _ in range(150):
        text, n = ordinary_table(random)
        assert len(read_cells(write(text), ReadOptions()).frame) == n, text


def test_no_row_of_random_tables_is_dropped_when_the_odd_one_comes_first(write):
    random = np.random.default_rng(14)
    for _ in range(40):
        text, n = ordinary_table(random)
        names, *rows = text.splitlines(keepends=True)
        text = names + "".join(rows[::-1])
        assert len(read_cells(write(text), ReadOptions()).frame) == n, text


def test_a_row_within_the_table_that_happens_to_be_a_variance_is_data(write):
    text = "".join(",".join([str(root**2)] * 7) + "\n" for root in (3, 0, 4, 8, 5, 2, 1, 6, 7))
    assert len(read_cells(write("a,b,c,d,e,f,g\n" + text), ReadOptions()).frame) == 9


@pytest.mark.parametrize("factors", [2, 5])
@pytest.mark.parametrize("noise", [0, 1])
def test_the_centre_point_of_a_design_is_data(write, factors, noise):
    random = np.random.default_rng(factors)
    corners = np.array([*itertools.product([-1, 1], repeat=factors), [0] * factors])
    X = (random.uniform(50, 90, factors).round(1) + corners * random.uniform(5, 9, factors).round(1)).round(2)
    table = pd.DataFrame(X).add_prefix("x")
    table["y"] = (X.sum(axis=1) + noise * random.normal(size=len(X))).round(2)
    table.insert(0, "run", [*(f"R{i}" for i in range(len(X) - 1)), "centre"])
    assert len(read_cells(write(table.to_csv(index=False)), ReadOptions()).frame) == len(table)

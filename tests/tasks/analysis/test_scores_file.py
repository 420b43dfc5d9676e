import pandas as pd
import pytest

from pdl_core.errors import InputError
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import analyse, read_scores

HEADER = "dataset,model,method,repeat,fold,mae\n"
CLEAN = HEADER + "NA,007,None,0,0,1.5\nNA,007,None,0,1,2.25\nCafé,7,1e3,0,0,0.5\n"


def read(tmp_path, text, encoding="utf-8", **settings):
    path = tmp_path / "scores.csv"
    path.write_bytes(text.encode(encoding))
    return read_scores(path, AnalysisSettings(**settings))


def test_names_that_look_like_numbers_or_gaps_stay_names(tmp_path):
    assert read(tmp_path, CLEAN).values.tolist() == [
        ["NA", "007", "None", 0, 0, 1.5],
        ["NA", "007", "None", 0, 1, 2.25],
        ["Café", "7", "1e3", 0, 0, 0.5],
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Our results\n\n" + CLEAN + ",,,,,\n", "utf-8-sig"),
        (CLEAN.replace(HEADER, HEADER.upper()).replace(",", " , "), "utf-8"),
        (CLEAN.replace(",0,1,", ",0.0,1.0,"), "utf-8"),
    ],
    ids=["European", "Unicode text", "title and empty rows", "capitals and spaces", "folds as decimals"],
)
def test_a_spreadsheets_forms_read_as_the_clean_file(tmp_path, text, encoding):
    pd.testing.assert_frame_equal(read(tmp_path, text, encoding), read(tmp_path, CLEAN))


@pytest.mark.parametrize(("suffix", "writer"), [("xlsx", "to_excel"), ("parquet", "to_parquet")])
def test_workbooks_and_parquet(tmp_path, suffix, writer):
    clean = read(tmp_path, CLEAN)
    getattr(clean, writer)(tmp_path / f"scores.{suffix}", index=False)
    pd.testing.assert_frame_equal(read_scores(tmp_path / f"scores.{suffix}", AnalysisSettings()), clean)


def test_a_no_break_space_makes_no_second_name(tmp_path):
    assert set(read(tmp_path, HEADER + "a b,m,x,0,0,1\na\xa0b,m,x,0,1,1\n")["dataset"]) == {"a b"}


def test_scores_keep_every_digit(make_scores, tmp_path):
    rows = make_scores()
    assert read(tmp_path, rows.to_csv(index=False))["mae"].tolist() == rows["mae"].tolist()


def test_empty_and_failed_scores_are_left_out(tmp_path):
    text = (
        HEADER.replace("mae", "Profit,status")
        + "d,m,x,0,0,1,OK\nd,m,x,0,1,,\nd,m,x,0,2,3,failed\nd,m,x,0,3,NaN,ok\n"
    )
    options = {"metric": "profit", "higher_is_better": True}
    analysis = analyse(read(tmp_path, text, **options), AnalysisSettings(**options))
    assert analysis.summary["score"].tolist() == [1]
    assert analysis.left_out[["status", "n_folds"]].values.tolist() == [["failed", 1], ["unscored", 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "NA,007,None,0,1.0,9\n", "rows 3 and 5 are duplicates: both are dataset 'NA', model '007'"),
        (CLEAN + "d,m,x,0,0,oops\n", r"'mae'.*5.*'oops'"),
        (CLEAN + "d,m,x,0,0,inf\n", "row 5: the value is infinite"),
        (CLEAN + "d,,x,0,0,1\n", "column 'model', row 5: the cell is empty"),
        (CLEAN.replace("mae", "rmse"), "no column 'mae'.*this one has.*'rmse'"),
        (HEADER + "d,m,x,0,0,\n", "holds no scores"),
        (HEADER.replace("mae", "mae,status") + "d,m,x,0,0,1,done\n", "'done' is none of ok, failed"),
        (HEADER, "scores.csv: "),
        ("", "scores.csv: "),
    ],
)
def test_bad_tables_get_one_line_that_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, text)
    assert "\n" not in str(caught.value)


WIDE = "dataset,Ridge,k NN\nyacht,1.5,2.5\n007,3.25,\nwine,0.5,0.75\n"


@pytest.mark.parametrize(
    "text",
    [
        WIDE,
        WIDE.replace("dataset", "Data set"),
        WIDE.replace("dataset", ""),
        WIDE.replace("\n", ",checked\n"),
        WIDE.replace(",", ";").replace(".", ","),
    ],
    ids=["clean", "another heading", "no heading", "remarks", "European"],
)
def test_a_wide_table_has_an_arm_per_column_and_says_so(tmp_path, text):
    with pytest.warns(UserWarning) as notices:
        rows = read(tmp_path, text, metric="r2").dropna()
    assert "Ridge and k NN are arms, and their scores are R², where higher is better" in str(
        notices[-1].message
    )
    assert rows[["dataset", "model", "r2"]].values.tolist() == [
        ["yacht", "Ridge", 1.5],
        ["007", "Ridge", 3.25],
        ["wine", "Ridge", 0.5],
        ["yacht", "k NN", 2.5],
        ["wine", "k NN", 0.75],
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("dataset,model,mae\nd,A,1\nd,B,2\n", ["d A plain 0 0", "d B plain 0 0"]),
        ("dataset,method,fold,mae\nd,pdr,3,1\nd,pdr,4,2\n", ["d model pdr 0 3", "d model pdr 0 4"]),
        ("model,repeat,mae\nA,1,1\nA,2,2\n", ["scores A plain 1 0", "scores A plain 2 0"]),
        ("task,model,mae\nd,A,1\ne,A,2\n", ["d A plain 0 0", "e A plain 0 0"]),
        ("dataset,model,pdr,plain\nd,A,1,2\n", ["d A pdr 0 0", "d A plain 0 0"]),
        ("fold,A,B\n4,1.5,2.5\n", ["scores A plain 0 4", "scores B plain 0 4"]),
    ],
)
def test_absent_keys_are_filled_in(tmp_path, text, keys):
    assert [" ".join(map(str, row[:5])) for row in read(tmp_path, text).values] == keys


def test_a_last_row_of_mean_ranks_is_no_dataset(tmp_path):
    with pytest.warns(UserWarning) as notices:
        rows = read(tmp_path, "dataset,A,B\na,0.5,0.7\nb,0.2,0.4\nc,0.9,0.8\nRang moyen,1.33,1.67\n")
    assert set(rows["dataset"]) == {"a", "b", "c"}
    assert "Row 5 holds the mean ranks" in str(notices[0].message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dataset,model,rmse,r2\nd,A,1,0.5\n", "no column 'mae'"),
        ("dataset,model,train,test\nd,A,1,0.5\n", "no column 'mae'"),
        ("dataset,mae,r2\nd,1,0.5\n", "no column 'model' or 'method'"),
        ("A,B,C\n0.5,0.6,0.7\n0.1,0.3,0.2\n", "the first column, 'A', holds numbers"),
        (",dataset,A,B\n0,d,0.5,0.6\n1,e,0.1,0.3\n", "column_1 has no name.*drop=column_1"),
        ("seed,model,mae\n1,A,1\n2,A,2\n", "duplicates.*in a column repeat or fold"),
        (WIDE + "wine,1.1,2.7\n", "rows 4 and 5 are duplicates: both are dataset 'wine'"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("heading", ["n", "# Samples", "Zeilen", "n_rows"])
def test_a_column_of_row_counts_is_no_arm(tmp_path, heading):
    rows = read(tmp_path, f"dataset,{heading},A,B\na,308,0.5,1\nb,1030,4.2,5\nc,77,0.9,1\n")
    assert set(rows["model"]) == {"A", "B"}
    assert heading == "Zeilen" or rows["n_rows"].tolist() == [308, 1030, 77] * 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_analyse_takes_what_the_command_takes(tmp_path):
    wide = pd.DataFrame({"a": [1, 3, 2.5], "b": [2, 5, 2.25]}, pd.Index([*"pqr"]))
    short = wide.rename_axis("dataset").reset_index().melt("dataset", None, "model", "mae")
    short.to_csv(tmp_path / "short.csv", index=False)
    expected = analyse(short.assign(method="plain", repeat=0, fold=0))
    for table in (short, wide, wide.reset_index(names="Dataset"), tmp_path / "short.csv"):
        pd.testing.assert_frame_equal(analyse(table).pairwise, expected.pairwise)

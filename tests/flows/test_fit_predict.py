import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pdl_core import AutoDifferenceRegressor, InputError, load_model, read_table, save_model
from pdl_flows.cli.model import fit, predict


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 120, 40).round(1), rng.choice(["Åre", "Bath"], 40)
    price = (3 * area + 100 * (town == "Bath") + rng.normal(size=40)).round()
    sold = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 40), "D")
    table = pd.DataFrame({"area": area, "town": town, "sold": sold, "price": price})
    table.to_csv(folder / "houses.csv", index=False)
    fit(str(folder / "houses.csv"), folder / "houses.pdl", target="price", home=folder / "home")
    return folder


def predicted(folder, text, model="houses.pdl", **options):
    (folder / "new.csv").write_text(text, encoding="utf-8")
    predict(folder / model, str(folder / "new.csv"), folder / "out.csv", **options)
    with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_fit_prints_errors_baselines_features_and_anchors(folder, capsys):
    fit(str(folder / "houses.csv"), folder / "again.pdl", target="price", home=folder / "home")
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("MAE", "always the mean", "linear regression", "town", "anchor"))
    assert (folder / "again.pdl").read_bytes() == (folder / "houses.pdl").read_bytes()
    assert not (folder / "home").exists()


def test_another_process_predicts_identically(folder):
    command = [
        sys.executable,
        "-m",
        "pdl_flows.cli",
        "predict",
        "houses.pdl",
        "houses.csv",
        "--out",
        "all.csv",
    ]
    subprocess.run(command, cwd=folder, check=True)
    written = pd.read_csv(folder / "all.csv", dtype=str)
    expected = load_model(folder / "houses.pdl").predict_table(read_table(folder / "houses.csv"))
    assert list(written) == ["area", "town", "sold", "price", "prediction", "lower", "upper"]
    pd.testing.assert_frame_equal(written.iloc[:, 4:].map(float), expected, check_exact=True)


def test_every_row_and_cell_is_kept_in_order(folder, capsys):
    lines = ["id,sold,Town,area", "007,2024-03-01,Bath,50.00", "008,,York,", "009,2024-03-01,Åre,1e2"]
    rows = predicted(folder, "\n".join(lines))
    assert [",".join(row[:4]) for row in rows] == lines
    assert [float(rows[r][4]) for r in (1, 3)] == pytest.approx([250, 300], abs=8)
    assert all(float(row[5]) < float(row[4]) < float(row[6]) for row in rows[1:])
    notices = capsys.readouterr().err
    assert "'York'" in notices
    assert "'area' is missing in 1 of 3" in notices


def test_a_level_in_another_case_or_unicode_form_is_the_same_level(folder):
    towns = ["Åre", "A\u030are", "åRE"]
    rows = predicted(folder, "area,town,sold\n" + "".join(f"50,{town},2024-03-01\n" for town in towns))
    assert [row[1] for row in rows[1:]] == towns
    assert [float(row[3]) for row in rows[2:]] == pytest.approx([float(rows[1][3])] * 2)


def test_formulas_stay_text_and_negative_numbers_stay_numbers(folder):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "+A1", "-1.5e3", "-"]
    rows = predicted(folder, "=note,area,town,sold\n" + "".join(f"{n},50,Bath,2024-03-01\n" for n in notes))
    assert [row[0] for row in rows] == ["'=note", "'=1+1", "'@SUM(A1)", "'-2+3", "'+A1", "-1.5e3", "-"]


def test_a_column_called_prediction_is_kept_and_explain_names_training_rows(folder):
    header, first = (folder / "houses.csv").read_text(encoding="utf-8").splitlines()[:2]
    rows = predicted(folder, f"{header},prediction\n{first},old\n", explain=True)
    assert rows[0][4:] == ["prediction_input", "prediction", "lower", "upper", "anchors"]
    assert (rows[1][4], rows[1][-1].split()[0]) == ("old", "1")


def test_a_model_saved_from_python(folder):
    table = read_table(folder / "houses.csv")
    model = AutoDifferenceRegressor(random_state=0).fit(table.drop(columns="price"), table["price"])
    save_model(model, folder / "python.pdl")
    rows = predicted(folder, (folder / "houses.csv").read_text(encoding="utf-8"), model="python.pdl")
    np.testing.assert_array_equal([float(row[4]) for row in rows[1:]], model.predict(table))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("area,sold\n50,2024-03-01\n", {}, "lacks the column 'town'"),
        ("area,town,sold\nbig,Bath,2024-03-01\n", {}, "'area'.*'big'"),
        ("area,town,sold\n50,Bath,2024-03-01\n", {"coverage": 90}, "between 0 and 1"),
        ("area,town,sold\n50,Bath,2024-03-01\n", {"model": "houses.csv"}, "not a pdlab model"),
        ("area,town,sold\n50,Bath,2024-03-01\n", {"model": "absent.pdl"}, "cannot read the model"),
    ],
)
def test_bad_input_is_named_and_the_old_output_stays(folder, text, options, message):
    (folder / "out.csv").write_text("old")
    with pytest.raises(InputError, match=message):
        predicted(folder, text, **options)
    assert (folder / "out.csv").read_text() == "old"


def test_an_input_is_never_overwritten(folder):
    table, model = folder / "houses.csv", folder / "houses.pdl"
    for command in (
        lambda: fit(f"{table}::decimal=.", table, target="price"),
        lambda: predict(model, str(table), table),
        lambda: predict(model, str(table), model),
    ):
        with pytest.raises(InputError, match="would overwrite"):
            command()
    with pytest.raises(InputError, match="not a folder"):
        fit(str(table), table / "model.pdl", target="price")

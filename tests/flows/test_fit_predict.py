import csv
import os
import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold, cross_val_predict

from pdl_conf.schema import Config
from pdl_core import (
    AutoDifferenceRegressor,
    ConformalRegressor,
    InputError,
    PairwiseDifferenceRegressor,
    load_model,
    read_table,
    save_model,
)
from pdl_core.trees import model as trees_model
from pdl_flows.cli import fit_summary, fitting, progress
from pdl_flows.cli.decide import compare, suggest
from pdl_flows.cli.model import fit, predict
from pdl_tasks.arms import _arm_in, named_arm


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 120, 40).round(1), rng.choice(["Åre", "Bath"], 40)
    price = (3 * area + 100 * (town == "Bath") + rng.normal(size=40)).round()
    sold = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 40), "D")
    table = pd.DataFrame({"area": area, "town": town, "sold": sold, "price": price})
    table.to_csv(folder / "houses.csv", index=False)
    fit(str(folder / "houses.csv"), folder / "houses.pdl", target=["price"], home=folder / "home")
    return folder


def predicted(folder, text, model="houses.pdl", **options):
    (folder / "new.csv").write_text(text, encoding="utf-8")
    predict(folder / model, str(folder / "new.csv"), folder / "out.csv", **options)
    with (folder / "out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_fit_prints_the_error_its_rivals_and_its_drivers_in_25_lines(folder, capsys):
    fit(str(folder / "houses.csv"), folder / "again.pdl", target=["price"], home=folder / "home")
    printed = "".join(capsys.readouterr())
    assert all(
        word in printed for word in ("95% interval", "boosting", "Always the median", "predictions: area by")
    )
    assert len([line for line in printed.splitlines() if "so far" not in line]) <= 25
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
    assert (rows[1][4], rows[1][-1].split("; ")[0]) == ("old", f"row 2: {float(first.split(',')[-1]):g}")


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
        lambda: fit(f"{table}::decimal=.", table, target=["price"]),
        lambda: predict(model, str(table), table),
        lambda: predict(model, str(table), model),
    ):
        with pytest.raises(InputError, match="would overwrite"):
            command()
    with pytest.raises(InputError, match="not a folder"):
        fit(str(table), table / "model.pdl", target=["price"])


def test_fit_replaces_only_a_model_or_an_empty_file(folder, no_summary):
    arguments = {"target": ["price"], "model": "Ridge"}
    for name, content in (("notes.txt", b"notes"), ("other.csv", (folder / "houses.csv").read_bytes())):
        (folder / name).write_bytes(content)
        with pytest.raises(InputError, match="not a pdlab model"):
            fit(str(folder / "houses.csv"), folder / name, **arguments)
        assert (folder / name).read_bytes() == content
    (folder / "empty").touch()
    for _ in range(2):
        fit(str(folder / "houses.csv"), folder / "empty", **arguments)
    with pytest.raises(InputError, match="would overwrite a model"):
        predict(folder / "houses.pdl", str(folder / "houses.csv"), folder / "empty")
    assert load_model(folder / "empty").estimator_.alpha == 1


def test_the_model_and_its_page_are_saved_before_the_summary_is_printed(folder, monkeypatch):
    def broken(*_):
        raise BrokenPipeError

    monkeypatch.setattr(fit_summary, "new_table", broken)
    with pytest.raises(BrokenPipeError):
        fit(
            str(folder / "houses.csv"),
            folder / "early.pdl",
            target=["price"],
            model="Ridge",
            report=folder / "early.html",
        )
    assert "Predicted against true" in (folder / "early.html").read_text()
    assert load_model(folder / "early.pdl").schema_.target == "price"


def test_an_ascii_locale(folder):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    arguments = ["fit", "houses.csv", "--target", "price", "--model", "Ridge", "--out", "ascii.pdl"]
    done = subprocess.run(
        [sys.executable, "-m", "pdl_flows.cli", *arguments], cwd=folder, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert b"R?" in done.stdout and load_model(folder / "ascii.pdl").schema_.target == "price"


def test_a_second_target_is_refused(folder):
    with pytest.raises(InputError, match="both 'area' and 'price'"):
        fit(str(folder / "houses.csv"), folder / "never.pdl", target=["area", "price"])


def test_an_arm_with_limits_flags_and_a_report(folder):
    options = {
        "model": "Ridge",
        "method": "pdr-InverseError",
        "limits": ":500",
        "report": folder / "fit.html",
    }
    fit(str(folder / "houses.csv"), folder / "arm.pdl", target=["price"], **options)
    assert "pdr-InverseError" in (folder / "fit.html").read_text(encoding="utf-8")
    rows = predicted(
        folder, "area,town,sold\n50,Bath,2024-03-01\n900,Bath,2024-03-01\n", "arm.pdl", flags=True
    )
    assert float(rows[1][3]) == pytest.approx(250, abs=8) and not rows[1][-1]
    assert float(rows[2][3]) == 500 and "area is 900, and ran from" in rows[2][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "DNNR", "method": "pdr"}, "takes no pair wrapper"),
        ({"method": "L2"}, "did you mean 'pdr-L2'"),
        ({"model": "Ridje"}, "did you mean 'Ridge'"),
        ({"origin": "absent"}, "no experiment 'absent'"),
        ({"tune": 5}, "--tune goes with --model"),
        ({"loss": "squared_error", "model": "Ridge"}, "--loss is for Auto"),
        ({"loss": "squared"}, "squared_error"),
        ({"limits": "5"}, "LOW:HIGH"),
        ({"limits": "0:100", "model": "Ridge"}, "row 2.*outside the limits"),
        ({"register": "a/b"}, "cannot name a registered model"),
    ],
)
def test_fit_refuses_before_it_saves(folder, options, message):
    with pytest.raises(InputError, match=message):
        fit(
            str(folder / "houses.csv"),
            folder / "never.pdl",
            target=["price"],
            home=folder / "home",
            **options,
        )
    assert not (folder / "never.pdl").exists()


def test_a_summary_row_that_cannot_be_read_is_kept_without_a_prediction(folder):
    lines = [f"{area},Bath,2024-03-01,{area**2}" for area in (41, 53, 67, 79, 97, 101)]
    rows = predicted(folder, "\n".join(["area,town,sold,size", *lines, "Total,,,34830"]))
    assert len(rows) == 8 and rows[-1] == ["Total", "", "", "34830", "", "", ""] and all(rows[-2])


def test_long_work_shows_progress_in_a_pipe(capsys, monkeypatch):
    with progress.working("Quick"):
        pass
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr(progress, "LINE_EVERY_SECONDS", 0.01)
    printed, deadline = "", time.monotonic() + 60
    with progress.working("Fitting") as work:
        work(2, 6)
        while "Fitting: 2 of 6 steps done" not in printed and time.monotonic() < deadline:
            printed += capsys.readouterr().out
    assert "Fitting: 2 of 6 steps done" in printed and "Quick" not in printed


def line_table(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(size=(n, 2)).round(3), columns=["a", "b"])
    return table.assign(y=(10 + 3 * table["a"] + 2 * table["b"] + rng.normal(0, 0.1, n)).round(2))


@pytest.fixture
def no_summary(monkeypatch):
    """The summary fits a boosting model in every fold, which takes longer than most of these fits."""
    monkeypatch.setattr(fitting, "print_summary", lambda fit: None)


def fitted(folder, table, suffix="", **options):
    table.to_csv(folder / "t.csv", index=False)
    fit(f"{folder / 't.csv'}{suffix}", folder / "t.pdl", target=["y"], workers=1, **options)
    return load_model(folder / "t.pdl")


def test_with_a_time_column_the_error_is_that_of_later_rows(folder, capsys):
    hours = np.arange(100)
    table = line_table(100).assign(hour=hours, wear=(hours / 7).round(2), y=(hours / 10).round(2))
    at_random = np.abs(
        cross_val_predict(
            ExtraTreesRegressor(10, random_state=0),
            table[["wear"]],
            table["y"],
            cv=KFold(shuffle=True, random_state=0),
        )
        - table["y"]
    ).mean()
    in_time = fitted(folder, table, "::time=hour", model="ExtraTrees").cv_scores_["mae"].iloc[0]
    assert in_time > 0.6 > 3 * at_random and "On later rows" in capsys.readouterr().out


def test_anchors_and_the_rows_to_check_are_named_by_line_and_id(folder, capsys):
    table = line_table(30).assign(sample=[f"S{n}" for n in range(30)])
    table.loc[:2, "y"], table.loc[9, "y"] = np.nan, table["y"][9] + 2
    fitted(folder, table)
    assert f"row 11 (sample S9) is {table['y'][9]:g}" in capsys.readouterr().out
    rows = predicted(folder, table[20:21].to_csv(index=False), "t.pdl", explain=True)
    anchors = re.findall(r"row (\d+) \(sample S(\d+)\): ([\d.]+)", rows[1][-1])
    assert anchors[0][1] == "20" and len(anchors) == rows[1][-1].count(";") + 1
    assert all(int(line) == int(n) + 2 and float(y) == table["y"][int(n)] for line, n, y in anchors)


def test_predict_scores_the_new_rows_that_have_the_target(folder, capsys, no_summary):
    table = line_table(50)
    model = fitted(folder, table[:30], model="Ridge")
    table.loc[49, "y"] = np.nan
    predicted(folder, table[25:].to_csv(index=False), "t.pdl")
    mae, printed = np.abs(model.predict(table[30:49]) - table["y"][30:49]).mean(), capsys.readouterr().out
    assert "trained on 5 of these rows" in printed
    assert float(re.search(r"On 19 new rows .* missed by (\S+)", printed)[1]) == pytest.approx(mae, rel=0.05)


@pytest.mark.parametrize("model", ["Ridge", "DNNR"])
def test_a_typing_error_bends_any_model_only_with_keep_wild(folder, model, no_summary):
    table = line_table(40)
    table.loc[5, "y"] = 9999
    bounded, wild = (
        fitted(folder, table, model=model, keep_wild=keep).predict(table) for keep in (False, True)
    )
    assert bounded.max() < 30 and wild.max() > 200


def test_the_loss_decides_between_the_median_and_the_mean(folder, no_summary):
    table = line_table(32).assign(y=np.tile([0, 0, 0, 1.0], 8) * np.linspace(30, 50, 32))
    median, mean = (
        fitted(folder, table, loss=f"{kind}_error").predict(table).mean() for kind in ("absolute", "squared")
    )
    assert median < 5 and mean == pytest.approx(table["y"].mean(), rel=0.25)


def test_tuning_beats_a_default_that_does_not_suit_the_table(folder, capsys):
    table = line_table(12).eval("y = 10 + 3 * a + 2 * b")
    alpha = fitted(folder, table, model="Ridge", tune=6).estimator_.alpha
    assert alpha < 0.3 and f"Tuning chose alpha={float(f'{alpha:.4g}')}." in capsys.readouterr().out


def test_a_bad_smiles_leaves_its_own_row_flagged_and_empty(folder, no_summary):
    pytest.importorskip("rdkit")
    tails = ["C", "CC", "CCC", "CCCC", "CCO", "CCN", "CCF", "CCCl", "CC(C)C", "CCOC", "CC#N", "CCBr"]
    fitted(folder, pd.DataFrame({"smiles": [f"c1ccccc1{tail}" for tail in tails], "y": np.arange(12.0) % 5}))
    rows = predicted(folder, "smiles\nc1ccsc1CC\nc1ccsc1C(\nc1ccsc1CCO\n", "t.pdl", explain=True)
    assert rows[0] == ["smiles", "prediction", "lower", "upper", "flag", "anchors"]
    assert rows[2][1:4] == ["", "", ""] and "SMILES" in rows[2][4] and not rows[2][5]
    assert all(row[1] and row[5] for row in (rows[1], rows[3]))
    suggest(folder / "t.pdl", folder / "out.csv", str(folder / "new.csv"), maximize=True)
    assert set(pd.read_csv(folder / "out.csv")["smiles"]) == {"c1ccsc1CC", "c1ccsc1CCO"}
    compare(folder / "t.pdl", str(folder / "new.csv"), folder / "out.csv")
    assert pd.read_csv(folder / "out.csv")["difference"].isna().tolist() == [False, True, False]


def test_suggestions_read_back_and_are_not_suggested_again(folder, no_summary):
    table = line_table(30).round({"a": 1, "b": 1}).assign(group=["-OH", "-CH3", "-Cl"] * 10)
    table["y"] += 5 * (table["group"] == "-OH")
    batches = []
    for name in ("first.csv", "second.csv"):
        model = fitted(folder, pd.concat([table, *batches]), model="Ridge")
        suggest(folder / "t.pdl", folder / name, maximize=True)
        batches.append(pd.read_csv(folder / name))
    assert [column.name for column in model.schema_.features] == ["a", "b", "group"]
    assert batches[0]["group"][0] == "'-OH" and batches[0].merge(batches[1], on=["a", "b", "group"]).empty
    predict(folder / "t.pdl", str(folder / "second.csv"), folder / "out.csv")
    again = pd.read_csv(folder / "out.csv")
    np.testing.assert_allclose(again["prediction"], batches[1]["prediction"])
    assert again["group"].equals(batches[1]["group"])


@pytest.mark.parametrize(("metric", "loss"), [("mae", "absolute_error"), ("mse", "squared_error")])
def test_an_experiments_model_keeps_its_loss_seed_and_tuning(metric, loss):
    models = ["Auto", {"name": "Ridge", "label": "Tuned", "tune": {"trials": 3}}]
    settings = {"analysis": {"metric": metric}, "protocol": {"seed": 7, "replicates": "apart"}}
    config = Config.model_validate(
        {"name": "e", "data": ["any"], "models": models, "methods": ["plain"], **settings}
    )
    auto, tuned = (_arm_in(config, title, "plain").regressor(None, 1) for title in ("Auto", "Tuned"))
    assert (auto.loss, auto.random_state, auto.replicates) == (loss, 7, "apart")
    assert (tuned.random_state, tuned.replicates) == (7, "apart") and tuned.search
    assert named_arm("Auto", None).regressor(None, 1).loss == "auto"


def test_a_code_for_a_missing_result_is_not_scored(folder, capsys):
    predicted(folder, "area,town,sold,price\n" + "50,Bath,2024-03-01,-999\n" * 2 + "60,Bath,2024-03-01,280\n")
    printed = "".join(capsys.readouterr())
    assert "-999 in price is read as a code" in printed and "On 1 new row" in printed


def test_explain_names_eight_anchors_of_a_model_that_uses_every_row(folder):
    table = read_table(folder / "houses.csv")
    model = ConformalRegressor(PairwiseDifferenceRegressor(ExtraTreesRegressor(3)), 0)
    save_model(model.fit(table[["area"]], table["price"]), folder / "pairs.pdl")
    header, row = predicted(folder, "area,note\n50,a\n", "pairs.pdl", explain=True)
    assert len(row[header.index("anchors")].split("; ")) == 8


def test_workers_reach_a_wrapped_model_and_change_no_prediction(folder, monkeypatch):
    table, seen = read_table(folder / "houses.csv"), []
    pairs = PairwiseDifferenceRegressor(ExtraTreesRegressor(5), random_state=0)
    save_model(ConformalRegressor(pairs).fit(table[["area"]], table["price"]), folder / "wrapped.pdl")
    threads = trees_model.thread_map
    monkeypatch.setattr(trees_model, "thread_map", lambda n_jobs: seen.append(n_jobs) or threads(n_jobs))
    one, three = (predicted(folder, "area\n50\n60\n70\n", "wrapped.pdl", workers=n) for n in (1, 3))
    assert one == three
    assert seen[-1] == 3


def test_the_command_starts_without_numerical_libraries():
    code = "import sys, pdl_flows.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

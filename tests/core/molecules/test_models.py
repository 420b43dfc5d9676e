import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

from pdl_core import AutoDifferenceRegressor, load_model, save_model
from pdl_flows.cli.decide import compare, suggest

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")


@pytest.fixture(scope="module")
def model(series):
    return AutoDifferenceRegressor(random_state=0).fit(
        series[["structure", "celsius"]][:90], series["potency"][:90]
    )


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("molecules") / "m.pdl"
    save_model(model, path)
    return path


def test_structure_and_the_other_column_are_both_learned(model, series):
    new = series[90:]
    assert np.abs(model.predict(new) - new["potency"]).mean() < 0.2 * new["potency"].std()
    assert list(model.feature_effects().index) == ["structure", "celsius"]


def test_another_spelling_and_a_loaded_model_predict_the_same(model, saved, series):
    respelled = [
        Chem.MolToSmiles(Chem.MolFromSmiles(text), kekuleSmiles=True, rootedAtAtom=2)
        for text in series["structure"]
    ]
    loaded = load_model(saved).predict_table(series.assign(structure=respelled))
    pd.testing.assert_frame_equal(loaded, model.predict_table(series), check_exact=True)


def test_the_nearest_anchor_of_a_training_row_is_itself(model, series):
    assert model.explain(series[:5]).groupby("query")["anchor"].first().tolist() == list(range(5))


def test_a_stranger_is_flagged_and_doubted(model, series):
    rows = pd.DataFrame({"structure": [series["structure"][95], "OCC1OC(O)C(O)C(O)C1O"], "celsius": 30})
    table = model.predict_table(rows, flags=True)
    assert (table["flag"] != "").tolist() == [False, True]
    widths = table["upper"] - table["lower"]
    assert widths[1] > 2 * widths[0]


def test_cis_and_trans_rings_are_told_apart():
    tails = ["C", "CC", "CCC", "CO", "CN", "CCO", "CCF", "CCl", "C(C)C", "COC"]
    X = pd.DataFrame({"smiles": [f"N[C@H]1C[C{mark}H]({tail})C1" for mark in ("@@", "@") for tail in tails]})
    y = np.repeat([1.0, 4.0], 10) + np.random.default_rng(0).normal(0, 0.1, 20)
    new = pd.DataFrame({"smiles": [f"N[C@H]1C[C{mark}H](CCN)C1" for mark in ("@@", "@")]})
    assert AutoDifferenceRegressor(random_state=0).fit(X, y).predict(new) == pytest.approx([1, 4], abs=0.8)


def test_the_commands_compare_and_suggest_molecules(saved, series, tmp_path):
    file, out = tmp_path / "rows.csv", tmp_path / "out.csv"
    series.to_csv(file, index=False)
    suggest(saved, out, str(file), n=3, maximize=True)
    assert set(pd.read_csv(out)["potency"]) <= set(series["potency"][90:].nlargest(5))
    pd.DataFrame({"structure": ["Nc1ccccc1"], "celsius": 30}).to_csv(file, index=False)
    compare(saved, str(file), out, changes=["structure=OC(=O)c1ccccc1"])
    assert pd.read_csv(out)["difference"].item() == pytest.approx(-3.5, abs=0.7)
    suggest(saved, out, n=2, maximize=True)
    assert pd.read_csv(out)["celsius"].max() >= 38

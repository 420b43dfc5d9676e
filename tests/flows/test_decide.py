import numpy as np
import pandas as pd
import pytest

from pdl_core import InputError, load_model
from pdl_flows.cli.decide import compare, suggest
from pdl_flows.cli.model import fit

SHARES = ["resin", "filler", "solvent"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Strength rises by 0.5 for each percent of resin, by 2 for each coat, and by 5 with the oven."""
    folder, rng = tmp_path_factory.mktemp("decide"), np.random.default_rng(0)
    table = pd.DataFrame(rng.multinomial(100, rng.dirichlet([3, 3, 3], 50)), columns=SHARES)
    table = table.assign(coats=rng.integers(1, 6, 50), cure=rng.choice(["air", "oven"], 50))
    strength = 0.5 * table["resin"] + 2 * table["coats"] + 5 * (table["cure"] == "oven")
    table[SHARES] = table[SHARES].astype(str) + "%"
    table.insert(0, "id", [f"B{i}" for i in range(50)])
    table["batch"] = [f"{mass} kg" for mass in rng.uniform(1, 3, 50).round(1)]
    table["strength"] = (strength + rng.normal(0, 0.3, 50)).round(2)
    table.to_csv(folder / "done.csv", index=False)
    fit(str(folder / "done.csv"), folder / "m.pdl", target=["strength"])
    return folder


def compared(folder, **options):
    compare(folder / "m.pdl", str(folder / "done.csv"), folder / "out.csv", **options)
    return pd.read_csv(folder / "out.csv")


def suggested(folder, **options):
    suggest(folder / "m.pdl", folder / "out.csv", **options)
    return pd.read_csv(folder / "out.csv")


def test_compare_finds_the_effect_of_a_change(folder, capsys):
    rows = compared(folder, changes=["Cure=OVEN"])
    changed = rows[rows["cure"] == "air"]
    assert list(rows)[-4:] == ["difference", "lower", "upper", "p_higher"]
    assert changed["difference"].mean() == pytest.approx(5, abs=0.7)
    assert changed["p_higher"].min() > 0.9
    assert (rows.drop(changed.index)["difference"] == 0).all()
    assert "not proof" in capsys.readouterr().out


def test_a_baseline_is_a_number_or_an_id(folder):
    rows = compared(folder, baseline="3")
    pd.testing.assert_frame_equal(rows, compared(folder, baseline="B2"))
    assert rows["difference"][2] == 0
    np.testing.assert_allclose(rows["difference"], rows["strength"] - rows["strength"][2], atol=2)


def test_a_number_that_is_another_rows_id_is_pointed_out(folder, capsys):
    pd.read_csv(folder / "done.csv").assign(id=range(50, 0, -1)).to_csv(folder / "ids.csv", index=False)
    compare(folder / "m.pdl", str(folder / "ids.csv"), folder / "out.csv", baseline="3")
    assert pd.read_csv(folder / "out.csv")["difference"][2] == 0
    assert "give --baseline 48" in " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "51"}, "from 1 to 50"),
        ({"baseline": "1", "changes": ["coats=2"]}, "not both"),
        ({"changes": ["coat=2"]}, "did you mean 'coats'"),
        ({"changes": ["coats=many"]}, "given for 'coats': .*many"),
        ({"changes": ["coats="]}, "give a value"),
        ({"changes": ["cure=ovne"]}, "did you mean 'oven'"),
        ({"changes": ["batch=2 m"]}, "'m'.*'kg'"),
    ],
)
def test_compare_names_a_bad_option(folder, options, message):
    with pytest.raises(InputError, match=message):
        compared(folder, **options)


def test_suggestions_are_recipes_in_the_tables_own_notation(folder):
    rows = suggested(folder, maximize=True, fix=["batch=1500 g"], vary=["coats=1:3"])
    percents = rows[SHARES].map(lambda cell: int(cell.removesuffix("%")))
    assert len(rows.drop_duplicates()) == 5
    assert (percents.sum(axis=1) == 100).all()
    assert set(rows["batch"]) == {"1.5 kg"}
    assert rows["coats"].dtype == int
    assert (rows["coats"][0], rows["coats"].max(), rows["cure"][0]) == (3, 3, "oven")
    assert percents["resin"][0] > 60
    np.testing.assert_allclose(load_model(folder / "m.pdl").predict(rows), rows["prediction"])


def test_candidates_keep_their_cells_and_obey_a_fixed_column(folder):
    candidates = pd.read_csv(folder / "done.csv").drop(columns="strength").assign(batch="2.05 kg")
    candidates.to_csv(folder / "pool.csv", index=False)
    rows = suggested(folder, candidates=str(folder / "pool.csv"), minimize=True, n=3, fix=["cure=oven"])
    assert len(rows.merge(candidates)) == 3
    assert set(rows["cure"]) == {"oven"}
    assert rows["prediction"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maximize": False}, "--maximize and --minimize"),
        ({"vary": ["coats=4:2"]}, "lower value first"),
        ({"vary": ["coats=1:2"], "fix": ["coats=1"]}, "both fixed and varied"),
        ({"fix": ["resin=70%", "filler=40%"]}, "no recipe fits.*sum to 100%"),
    ],
)
def test_suggest_names_a_bad_option(folder, options, message):
    with pytest.raises(InputError, match=message):
        suggested(folder, **{"maximize": True} | options)


def test_a_summary_row_that_cannot_be_read_is_neither_compared_nor_suggested(folder):
    table = pd.read_csv(folder / "done.csv").drop(columns="id").head(12).assign(batch="2.05 kg")
    means = {name: table[name].str.rstrip("%").astype(int).mean() for name in SHARES[1:]}
    table.loc[12] = {"resin": "Mean", "strength": table["strength"].mean()} | {
        name: f"{mean:.3f}%" for name, mean in means.items()
    }
    table.to_csv(path := folder / "summed.csv", index=False)
    compare(folder / "m.pdl", str(path), folder / "out.csv")
    assert pd.read_csv(folder / "out.csv")["difference"].isna().tolist() == [False] * 12 + [True]
    assert len(suggested(folder, candidates=str(path), maximize=True, n=13)) == 12
    with pytest.raises(InputError, match="sums up others"):
        compare(folder / "m.pdl", str(path), folder / "out.csv", baseline="13")

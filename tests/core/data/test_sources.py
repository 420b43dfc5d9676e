"""Suites, folders and filters; generated and bundled data; PMLB and the DNNR base sets."""

import gzip
import io
import math
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from pdl_core import InputError
from pdl_core.data import DataSpec, expand, is_user_file, load
from pdl_core.data.sources import find_members
from pdl_core.data.sources.catalog import catalog


def table_text(rows=12, columns=3, header=True, sep=","):
    values = np.random.default_rng(rows).uniform(1, 9, (rows, columns)).round(2)
    names = [*(f"x{j}" for j in range(columns - 1)), "target"]
    return pd.DataFrame(values, columns=names).to_csv(index=False, header=header, sep=sep).encode()


PMLB_FILE = gzip.compress(table_text(sep="\t"))


def names(source, **options):
    return [spec.name for spec in expand(DataSpec(str(source), **options))]


def test_finding_datasets_imports_no_numerical_library():
    code = (
        "import sys; from pdl_core.data import DataSpec, expand; expand(DataSpec('suite:wpdl-231'));"
        "expand(DataSpec('suite:demo')); sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("suite", "size"), [("demo", 17), ("wpdl-231", 231), ("pmlb", 137), ("feynman", 119), ("dnnr-base", 8)]
)
def test_suites_have_distinct_names_and_their_members_expand_to_themselves(suite, size):
    specs = expand(DataSpec(f"suite:{suite}"))
    assert len({spec.name for spec in specs}) == size
    assert all(expand(spec) == [spec] and not is_user_file(spec) for spec in specs)


def test_filters_on_suites():
    assert len(names("suite:wpdl-231", match="fri_c*")) == 76
    assert names("suite:wpdl-231", max_rows=27, min_features=5, exclude="508") == [
        "515_baseball-team",
        "674_chscase_demand",
    ]
    assert names("suite:feynman::match=I_6_2*::max_features=1", name="tiny") == ["tiny_feynman_I_6_2a"]


def test_folders(write, tmp_path):
    for name in ("a.csv", "README.txt", ".hidden.csv", "~$open.xlsx", "notes.md", "one/b.csv"):
        write(table_text(), name)
    write(table_text(rows=30), "two/b.csv")
    write(PMLB_FILE, "579_fri_c0_250_5/579_fri_c0_250_5.tsv.gz")
    write("", "broken.csv")
    assert names(tmp_path) == ["579_fri_c0_250_5", "a", "broken", "one_b.csv", "two_b.csv"]
    assert names(tmp_path, min_rows=20) == ["broken", "two_b.csv"]
    (member,) = expand(DataSpec(str(tmp_path), match="fri*"))
    assert load(member, tmp_path).family == "fri_c"
    assert not is_user_file(member) and is_user_file(*expand(DataSpec(str(tmp_path / "a.csv"))))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", "no such file or folder"),
        ("demo", "did you mean suite:demo"),
        ("opneml:561", "did you mean 'openml'"),
        ("openml:cpu", "openml:561"),
        ("pmlb:cpu", "did you mean '561_cpu'"),
        ("pmlb:../up", "unknown PMLB dataset"),
        ("pmlb:561_cpu::folder=absent", "no such folder"),
        ("feynman:I_6_9", "unknown Feynman problem"),
        ("suite:feinman", "did you mean 'feynman'"),
        ("suite:demo::min_rows=9999", "filters leave none"),
        ("friedman1::row=5", "did you mean 'rows'"),
        ("friedman1::rows=many", "takes a number"),
        ("friedman1::noise=-1", "zero or more"),
        ("bundled:engel::noise=1", "generated data only"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(InputError, match=message):
        expand(DataSpec(source))


def test_bundled_sets_have_their_listed_sizes_and_no_feature_gives_the_target_away(tmp_path):
    for member in find_members(DataSpec("suite:bundled"), None):
        dataset = load(DataSpec(member.source), tmp_path)
        assert dataset.X.shape == (member.rows, member.features)
        assert dataset.X.select_dtypes(float).corrwith(pd.Series(dataset.y)).abs().max() < 0.98


def test_all_feynman_problems_are_finite(tmp_path):
    for spec in expand(DataSpec("suite:feynman", rows=5000)):
        dataset = load(spec, tmp_path)
        assert (
            len(dataset.y) == 5000 and np.isfinite(dataset.y).all() and np.isfinite(dataset.X).all(axis=None)
        )


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("I.6.2a", lambda theta: math.exp(-theta * theta / 2) / math.sqrt(math.tau)),
        ("I_8_14", lambda x1, x2, y1, y2: math.hypot(x2 - x1, y2 - y1)),
        ("I_26_2", lambda n, theta2: math.asin(n * math.sin(theta2))),
        ("I_44_4", lambda n, kb, T, V1, V2: n * kb * T * (math.log(V2) - math.log(V1))),
        ("feynman_II_15_4", lambda mom, B, theta: -mom * B * math.cos(theta)),
        ("III_4_32", lambda h, omega, kb, T: 1 / math.expm1(h / math.tau * omega / kb / T)),
        ("test_5", lambda d, G, m1, m2: math.tau * math.sqrt(d * d * d / G / (m1 + m2))),
    ],
)
def test_feynman_problems_match_formulas_written_out_here(tmp_path, name, formula):
    dataset = load(DataSpec(f"feynman:{name}", rows=20), tmp_path)
    assert_allclose(dataset.y, [formula(**row) for row in dataset.X.to_dict("records")], rtol=1e-10)


def test_our_tables_agree_with_the_published_lists(shared_data):
    for entry in pd.read_csv(shared_data / "suites" / "feynman_119.csv").itertuples():
        equation, ranges = catalog("feynman")[entry.name.removeprefix("feynman_")]
        published = zip(
            entry.variables.split(";"), entry.lows.split(";"), entry.highs.split(";"), strict=True
        )
        assert equation == f"{entry.output} = {entry.formula}"
        assert ranges == ", ".join(" ".join(variable).replace(".0", "") for variable in published)
    assert set(map(int, catalog("wpdl_231"))) == set(
        pd.read_csv(shared_data / "suites" / "openml_231.csv").data_id
    )
    assert set(catalog("pmlb")) == set(pd.read_csv(shared_data / "suites" / "pmlb_regression.csv").dataset)


def test_feynman_noise_is_relative_and_shows_in_the_name(tmp_path):
    clean, noisy, other = (
        load(DataSpec("feynman:I_9_18", rows=4000, **options), tmp_path)
        for options in ({}, {"noise": 0.01}, {"seed": 1})
    )
    assert (noisy.name, noisy.problem, noisy.family) == (
        "feynman_I_9_18_noise0.01",
        "feynman_I_9_18",
        "feynman",
    )
    assert noisy.X.equals(clean.X) and not other.X.equals(clean.X)
    assert clean.X["x1"].between(3, 4).all() and clean.X["x2"].between(1, 2).all()
    assert np.std(noisy.y - clean.y) / np.sqrt(np.mean(clean.y**2)) == pytest.approx(0.01, rel=0.05)


def test_friedman1(tmp_path):
    dataset = load(DataSpec("friedman1", rows=4000, noise=2), tmp_path)
    x = dataset.X.to_numpy().T
    signal = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    assert len(x) == 10 and np.std(dataset.y - signal) == pytest.approx(2, rel=0.05)


def test_rows_samples_real_data(tmp_path):
    whole, part = (load(DataSpec("bundled:engel", rows=rows), tmp_path) for rows in (None, 50))
    assert len(part.y) == 50 and set(zip(part.X.income, part.y, strict=True)) < set(
        zip(whole.X.income, whole.y, strict=True)
    )


def test_pmlb_from_a_local_folder(write, tmp_path, monkeypatch):
    write(PMLB_FILE, "561_cpu/561_cpu.tsv.gz")
    monkeypatch.setenv("PDLAB_PMLB_DIR", str(tmp_path))
    assert load(DataSpec("pmlb:561_cpu"), tmp_path).X.shape == (12, 2)
    with pytest.raises(InputError, match="PDLAB_OFFLINE"):
        load(DataSpec("pmlb:560_bodyfat"), tmp_path)


@pytest.mark.parametrize("fault", ["error page", "cut off", "corrupt", "hang up"])
def test_pmlb_downloads_are_retried_and_only_a_whole_one_is_cached(server, tmp_path, fault):
    spec, path = DataSpec("pmlb:561_cpu"), "/561_cpu/561_cpu.tsv.gz"
    server.files[path], server.faults[path] = PMLB_FILE, [fault] * 3
    with pytest.raises(InputError, match="pmlb:561_cpu: 127"):
        load(spec, tmp_path)
    assert len(server.requests) == 3 and not any(file.is_file() for file in tmp_path.rglob("*"))
    first = load(spec, tmp_path)
    server.stop()
    assert load(spec, tmp_path).fingerprint == first.fingerprint


def test_a_damaged_cache_is_mended_and_an_unknown_set_is_asked_for_once(server, tmp_path):
    server.files["/wine/wine.tsv.gz"] = PMLB_FILE
    load(DataSpec("pmlb:wine"), tmp_path)
    next(tmp_path.rglob("wine.tsv.gz")).write_bytes(PMLB_FILE[:30])
    assert len(load(DataSpec("pmlb:wine"), tmp_path).y) == 12
    with pytest.raises(InputError, match="status 404"):
        load(DataSpec("pmlb:other"), tmp_path)
    assert len(server.requests) == 3


@pytest.mark.parametrize("name", ["cloud", "poker"])
def test_a_pmlb_set_with_a_numbered_namesake_is_no_typo(server, tmp_path, name):
    server.files[f"/{name}/{name}.tsv.gz"] = PMLB_FILE
    assert load(DataSpec(f"pmlb:{name}"), tmp_path).name == name


def test_the_dnnr_base_sets_from_a_local_folder(shared_data, tmp_path):
    spec = DataSpec("suite:dnnr-base", folder=str(shared_data / "dnnr_base"))
    sets = {one.name: load(one, tmp_path) for one in expand(spec)}
    assert {m.name: (m.rows, m.features) for m in find_members(spec, None)} == {
        n: d.X.shape for n, d in sets.items()
    }
    # The first row of scikit-learn's documented California data.
    first = [*sets["california"].X.iloc[0], sets["california"].y[0]]
    assert_allclose(first, [8.3252, 41, 6.984127, 1.023810, 322, 2.555556, 37.88, -122.23, 4.526], rtol=1e-6)
    assert (sets["protein"].y[0], sets["co"].y[0], sets["nox"].y[0]) == (17.284, 0.32663, 81.952)
    assert sets["co"].X.equals(sets["nox"].X) and "stand-in" in sets["sarcos"].source


def test_the_dnnr_base_sets_from_downloads(server, tmp_path):
    with zipfile.ZipFile(years := io.BytesIO(), "w") as archive:
        for year in range(2011, 2016):
            archive.writestr(f"gt_{year}.csv", table_text(columns=11))
    with tarfile.open(fileobj=(blocks := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("CaliforniaHousing/cal_housing.data")
        member.size = len(text := table_text(columns=9, header=False))
        archive.addfile(member, io.BytesIO(text))
    savemat(arm := io.BytesIO(), {"sarcos_inv": (matrix := np.arange(12 * 28.0).reshape(12, 28))})
    server.files = {
        "/gas_turbine/pp_gas_emission.zip": years.getvalue(),
        "/california/5976036": blocks.getvalue(),
        "/sarcos/sarcos_inv.mat": arm.getvalue(),
    }
    server.faults = {path: ["corrupt"] for path in server.files}
    spec = DataSpec("suite:dnnr-base", server=server.url, match=("california", "sarcos", "co", "nox"))
    california, sarcos, co, nox = (load(one, tmp_path) for one in expand(spec))
    assert [d.X.shape for d in (california, sarcos, co, nox)] == [(12, 8), (12, 21), (60, 9), (60, 9)]
    assert_array_equal(sarcos.y, matrix[:, 21])
    assert len(server.requests) == 6

"""The command, Python and the MLflow model agree on untidy tables, with each other and with the tidy table."""

import csv
import warnings

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pdl_core import InputError, load_model, read_table
from pdl_core.data import InputNotice
from pdl_flows.cli import model as commands
from pdl_flows.cli import tables
from pdl_tasks.home import Home
from pdl_tasks.tracking.model_folder import write_model_folder
from pdl_tasks.tracking.pyfunc import Logging

pytestmark = pytest.mark.filterwarnings("ignore:.*is read as:UserWarning")
# For each column: the ways to write a value. The first is tidy.
FORMS = {
    "mass": [lambda v: f"{v} kg", lambda v: f"{v}kg", lambda v: f"{1000 * v} g", lambda v: f"{v} ± 1 kg"],
    "share": [lambda v: f"{v}%", lambda v: f"{v}", lambda v: f"{v / 100}", lambda v: f"{v} %"],
    "time": [lambda v: f"{v} min", lambda v: f"{v // 60}:{v % 60:02}:00", lambda v: f"{60 * v}s"],
    "day": [
        lambda v: f"2024-03-{v % 15 + 13}",
        lambda v: f"{v % 15 + 13}/03/2024",
        lambda v: f"{v % 15 + 13} Mar 2024",
    ],
    "site": [lambda v: f"0{v % 3}", lambda v: f"{v % 3}", lambda v: f"{v % 3}.0"],
    "ion": [
        lambda v, f=f: f(["Li", "Na", "Mg ion"][v % 3])
        for f in (str, " {} ".format, lambda t: t.replace("ion", "ION"))
    ],
}
STYLES = st.fixed_dictionaries({name: st.sampled_from(range(len(forms))) for name, forms in FORMS.items()})
TIDY = dict.fromkeys(FORMS, 0)


def write(path, values, style, *, names=str, delimiter=",", gaps=(), extra=None):
    columns = {names(name): [FORMS[name][style[name]](int(v)) for v in values[name]] for name in values}
    for row, name, word in gaps:
        columns[names(name)][row] = word
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = zip(*(columns | (extra or {})).values(), strict=True)
        csv.writer(file, delimiter=delimiter).writerows([[*columns, *(extra or {})], *rows])
    return path


def draw(random, n):
    return pd.DataFrame(random.integers(11, 90, (n, len(FORMS))), columns=list(FORMS))


@pytest.fixture(
    scope="module", params=[(None, (0, 0, 0, 1, 0, 0)), ("Ridge", (2, 3, 1, 0, 0, 2))], ids=["Auto", "Ridge"]
)
def trained(request, tmp_path_factory):
    (name, style), folder = request.param, tmp_path_factory.mktemp("agreement")
    values = draw(np.random.default_rng(0), 30)
    y = values[["mass", "share", "time"]].sum(axis=1) + 20 * (values[["site", "ion"]] % 3).sum(axis=1)
    train = write(folder / "train.csv", values, dict(zip(FORMS, style, strict=True)), extra={"y": y})
    commands.fit(f"{train}::nominal=site", path := folder / "model.pdl", target=["y"], workers=1, model=name)
    model = load_model(path)
    write_model_folder(folder / "logged", Logging(path, Home.at(folder)), model.schema_, name_inputs=True)
    return path, model, mlflow.pyfunc.load_model(folder / "logged")


def by_command(path, new):
    notices, out = [], new.with_name("out.csv")
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("always")
        patch.setattr(tables, "notice", notices.append)
        commands.predict(path, str(new), out)
    return pd.read_csv(out, dtype=str)[["prediction", "lower", "upper"]].map(float), notices


def by_call(predict, table):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predicted = predict(table)
    return predicted, [str(one.message) for one in caught if issubclass(one.category, InputNotice)]


@settings(max_examples=8, phases=[Phase.generate])
@given(
    seed=st.integers(0, 2**31),
    style=STYLES,
    order=st.permutations(list(FORMS)),
    names=st.sampled_from([str, str.upper, str.title]),
    delimiter=st.sampled_from(",;\t"),
    gaps=st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from(list(FORMS)), st.sampled_from(["", "n/a", "#NV"])),
        max_size=2,
    ),
)
def test_random_untidy_tables(trained, seed, style, order, names, delimiter, gaps):
    path, model, logged = trained
    values = draw(np.random.default_rng(seed), 5)
    new = write(path.with_name("new.csv"), values[order], style, names=names, delimiter=delimiter, gaps=gaps)
    expected, notices = by_command(path, new)

    tidy = write(path.with_name("tidy.csv"), values, TIDY, gaps=[(row, name, "") for row, name, _ in gaps])
    pd.testing.assert_frame_equal(by_command(path, tidy)[0], expected, rtol=1e-9)
    texts = pd.read_csv(new, sep=delimiter, dtype=str, keep_default_na=False)
    typed = read_table(new)
    as_text = [texts, texts.to_dict("records"), texts.to_dict("list")][seed % 3]
    for predict, table in [(model.predict_table, typed), (logged.predict, typed), (logged.predict, as_text)]:
        predicted, told = by_call(predict, table)
        pd.testing.assert_frame_equal(predicted, expected, check_exact=True)
        assert told == notices


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(mass="3 m"), "column 'mass' is in 'm', but the model was trained on"),
        (lambda t: t.assign(mass="heavy"), "column 'mass', row .: 'heavy' is not a number"),
        (lambda t: t.assign(day="soon"), "column 'day', row .: 'soon' is not a date"),
        (lambda t: t.drop(columns="ion"), "the table lacks the column 'ion'"),
    ],
)
def test_the_same_errors(trained, change, message):
    path, model, logged = trained
    new = write(path.with_name("new.csv"), draw(np.random.default_rng(1), 2), TIDY)
    change(pd.read_csv(new, dtype=str)).to_csv(new, index=False)
    for predict in (model.predict_table, logged.predict, lambda _: by_command(path, new)):
        with pytest.raises(InputError, match=message):
            by_call(predict, read_table(new))

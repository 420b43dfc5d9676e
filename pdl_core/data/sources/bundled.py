"""Small real datasets that scikit-learn and statsmodels install, and the demo suite made of them."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pdl_core.data.sources.catalog import Member
from pdl_core.data.sources.generated import find_feynman, find_friedman
from pdl_core.data.spec import DataSpec
from pdl_core.errors import unknown_name

if TYPE_CHECKING:
    from pdl_core.data.table import Table


class _Bundled(NamedTuple):
    rows: int
    target: str
    features: str


_BUNDLED = {
    "ccard": _Bundled(72, "AVGEXP", "AGE INCOME OWNRENT"),
    "copper": _Bundled(25, "WORLDCONSUMPTION", "COPPERPRICE INCOMEINDEX ALUMPRICE INVENTORYINDEX TIME"),
    "diabetes": _Bundled(442, "target", "age sex bmi bp s1 s2 s3 s4 s5 s6"),
    "engel": _Bundled(235, "foodexp", "income"),
    "grunfeld": _Bundled(220, "invest", "value capital firm year"),
    "scotland": _Bundled(32, "YES", "COUTAX UNEMPF MOR ACT GDP AGE"),
    # The target is made of NABOVE and NBELOW; the other columns left out are products of these.
    "star98": _Bundled(
        303,
        "PCTABOVE",
        "LOWINC PERASIAN PERBLACK PERHISP PERMINTE AVYRSEXP AVSALK PERSPENK PTRATIO PCTAF PCTCHRT PCTYRRND",
    ),
    # Without the rate of violent crime, which counts the murders.
    "statecrime": _Bundled(51, "murder", "hs_grad poverty single white urban"),
}
_DEMO_ROWS = 200


def find_bundled(key: str, spec: DataSpec) -> list[Member]:
    name = key.lower()
    if name not in _BUNDLED:
        raise unknown_name("bundled dataset", key, _BUNDLED)
    return [Member(f"bundled:{name}", name, _BUNDLED[name].rows, len(_BUNDLED[name].features.split()))]


def bundled_suite(spec: DataSpec) -> list[Member]:
    return [member for name in _BUNDLED for member in find_bundled(name, spec)]


def demo_suite(spec: DataSpec) -> list[Member]:
    """The bundled datasets of 50 rows or more, and two generated ones."""
    real = [member for member in bundled_suite(spec) if (member.rows or 0) >= 50]
    small = replace(spec, rows=spec.rows or _DEMO_ROWS)
    generated = [*find_friedman("", small), *find_feynman("I_12_11", small)]
    return real + [replace(member, defaults={"rows": small.rows}) for member in generated]


def load_bundled(key: str, spec: DataSpec, cache_dir: Path) -> "Table":
    from pdl_core.data.table import Table

    if key == "diabetes":
        from sklearn.datasets import load_diabetes

        package, frame = "scikit-learn", load_diabetes(as_frame=True, scaled=False).frame
    else:
        package, frame = "statsmodels", import_module(f"statsmodels.datasets.{key}").load_pandas().data
    if key == "star98":
        frame = frame.assign(PCTABOVE=100 * frame["NABOVE"] / (frame["NABOVE"] + frame["NBELOW"]))
    entry = _BUNDLED[key]
    frame = frame[[*entry.features.split(), entry.target]].reset_index(drop=True)
    return Table(frame, f"bundled:{key} (from {package})", entry.target, curated=True)

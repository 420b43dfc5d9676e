"""Small real datasets that scikit-learn and statsmodels install, and the demo suite made of them."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pdl_core.data.sources.catalog import CatalogEntry
from pdl_core.data.sources.generated import find_feynman, find_friedman
from pdl_core.data.spec import DataSpec
from pdl_core.errors import unknown_name

if TYPE_CHECKING:
    from pdl_core.data.table import RawTable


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
_SUITE = tuple(_BUNDLED)  # fixed, so that an experiment on suite:bundled keeps its meaning
_BUNDLED |= {
    "anes96": _Bundled(944, "PID", "logpopul TVnews selfLR ClinLR DoleLR age educ income"),
    "cancer": _Bundled(301, "cancer", "population"),
    "elnino": _Bundled(61, "DEC", "JAN FEB MAR APR MAY JUN"),
    "fair": _Bundled(
        6366, "affairs", "rate_marriage age yrs_married children religious educ occupation occupation_husb"
    ),
    "fertility": _Bundled(194, "2010", "1960 1970 1980 1990"),
    "iris": _Bundled(150, "petal_width", "sepal_length sepal_width petal_length"),
    "randhie": _Bundled(20190, "mdvis", "lncoins idp lpi fmde physlm disea hlthg hlthf hlthp"),
    "strikes": _Bundled(62, "duration", "iprod"),
    "wine": _Bundled(
        178,
        "alcohol",
        "malic_acid ash alcalinity_of_ash magnesium total_phenols flavanoids nonflavanoid_phenols "
        "proanthocyanins color_intensity hue od280/od315_of_diluted_wines proline",
    ),
}
_IN_SCIKIT_LEARN = {"diabetes": {"scaled": False}, "iris": {}, "wine": {}}
_DEMO_ROWS = 150


def find_bundled(key: str, spec: DataSpec) -> list[CatalogEntry]:
    name = key.lower()
    if name not in _BUNDLED:
        raise unknown_name("bundled dataset", key, _BUNDLED)
    return [CatalogEntry(f"bundled:{name}", name, _BUNDLED[name].rows, len(_BUNDLED[name].features.split()))]


def bundled_suite(spec: DataSpec) -> list[CatalogEntry]:
    return [member for name in _SUITE for member in find_bundled(name, spec)]


def demo_suite(spec: DataSpec) -> list[CatalogEntry]:
    """The bundled datasets of 50 rows or more, and two generated ones; a sample of the larger ones."""
    small = replace(spec, rows=spec.rows or _DEMO_ROWS)
    real = [
        member
        for name in sorted(_BUNDLED)
        if _BUNDLED[name].rows >= 50
        for member in find_bundled(name, spec)
    ]
    return [
        replace(member, rows=small.rows, defaults={"rows": small.rows})
        if (member.rows or 0) >= (small.rows or 0)
        else member
        for member in (*real, *find_friedman("", small), *find_feynman("I_12_11", small))
    ]


def load_bundled(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    from pdl_core.data.table import RawTable

    if key in _IN_SCIKIT_LEARN:
        loader = getattr(import_module("sklearn.datasets"), f"load_{key}")
        package, frame = "scikit-learn", loader(as_frame=True, **_IN_SCIKIT_LEARN[key]).frame
        frame = frame.rename(columns=lambda name: name.removesuffix(" (cm)").replace(" ", "_"))
    else:
        package, frame = "statsmodels", import_module(f"statsmodels.datasets.{key}").load_pandas().data
    if key == "star98":
        frame = frame.assign(PCTABOVE=100 * frame["NABOVE"] / (frame["NABOVE"] + frame["NBELOW"]))
    entry = _BUNDLED[key]
    frame = frame[[*entry.features.split(), entry.target]].dropna().reset_index(drop=True)
    return RawTable(frame, f"bundled:{key} (from {package})", entry.target, curated=True)

"""What we use of Dask and Prefect that would fail in silence if a release renamed it.

Numba's extension interface and MLflow's server fail loudly, in the tests of the trees and of ``pdlab ui``.
"""

import re
from pathlib import Path

import pdl_flows
import pdl_tasks

SOURCE = "".join(
    path.read_text(encoding="utf-8")
    for package in (pdl_flows, pdl_tasks)
    for path in Path(package.__file__).parent.rglob("*.py")
)


def test_dask_knows_every_setting_that_we_change():
    import dask
    import distributed  # noqa: F401  (adds its defaults)

    names = set(re.findall(r'"(distributed\.[a-z.-]+)":', SOURCE))
    assert names
    assert [name for name in names if dask.config.get(name, "unknown") == "unknown"] == []


def test_prefect_knows_every_setting_that_we_change():
    from prefect.settings import Settings
    from prefect.settings.legacy import _get_valid_setting_names

    from pdl_flows.services.servers import _DEPLOYMENT_SERVICES

    names = set(
        re.findall(r'"(PREFECT_(?!LOGGING_HANDLERS)[A-Z_]+)"', SOURCE)
    )  # those are keys of logging.yml
    names |= {f"PREFECT_SERVER_SERVICES_{name}_ENABLED" for name in _DEPLOYMENT_SERVICES}
    assert names - _get_valid_setting_names(Settings) <= {"PREFECT_PROFILE"}

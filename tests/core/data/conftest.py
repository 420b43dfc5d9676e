import pytest

from pdl_core.data.sources import network
from tests.support.loopback import Loopback


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No test downloads anything unless it asks for the server."""
    monkeypatch.setenv("PDLAB_OFFLINE", "1")
    for variable in ("PDLAB_PMLB_DIR", "PDLAB_DNNR_BASE_DIR"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def server(monkeypatch, offline):
    loopback = Loopback()
    monkeypatch.delenv("PDLAB_OFFLINE")
    monkeypatch.setenv("PDLAB_OPENML_SERVER", loopback.api)
    monkeypatch.setenv("PDLAB_PMLB_SERVER", loopback.url)
    monkeypatch.setattr(network, "RETRY_WAITS", (0, 0))
    monkeypatch.setattr(network, "_outages", {})
    yield loopback
    loopback.stop()


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    for root in (ROOT, ROOT / "conf", ROOT / "tasks", ROOT / "flows")
    for path in root.glob("pdl_*/**/*.py")
    if ">>> " in path.read_text(encoding="utf-8") and path.name != "benchmark.py"  # that needs servers
)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_a_modules_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    failed, attempted = doctest.testmod(
        import_module(name), optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    assert attempted and not failed

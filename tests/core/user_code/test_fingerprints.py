"""Whatever changes a function's result changes its fingerprint, and its neighbours' code does not."""

import subprocess
import sys
from pickle import dumps

import pytest

from pdl_core.errors import InputError
from pdl_core.user_code.snapshot import UserCode, resolve


def load(folder, files, reference="idea:f"):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)
    return UserCode.load([reference], [str(folder)], {})


def with_value(files, value):
    files = {"idea.py": files} if isinstance(files, str) else files
    return {name: source.replace("VALUE", value) for name, source in files.items()}


HELPER = "def g(): return VALUE"
REACHED = {
    "body": "def f(): return VALUE",
    "default": "def f(k=VALUE): return k",
    "constant": "K = VALUE\nL = K\ndef f(): return L",
    "helper": f"{HELPER}\ndef f(): return [g() for _ in 'a'][0]",
    "redefined": "K = 0\ndef f(): return K\nK += VALUE",
    "item": "T = {}\nT['k'] = VALUE\ndef f(): return T['k']",
    "call": "T = []\nT.append(VALUE)\ndef f(): return T[0]",
    "call-assigned": "T = []\n_ = T.append(VALUE)\ndef f(): return T[0]",
    "global": "K = 0\ndef setup():\n global K\n K = VALUE\ndone = setup()\ndef f(): return K",
    "conditional": "try:\n import not_there\nexcept ImportError:\n K = VALUE\ndef f(): return K",
    "decorator": "def d(g): return lambda: g() + VALUE\n@d\ndef f(): return 0",
    "registry": f"T = []\ndef d(g): T.append(g)\n@d\n{HELPER}\ndef f(): return T[0]()",
    "dispatch": "import functools\n@functools.singledispatch\ndef g(x): ...\n"
    "@g.register\ndef _(x: int): return VALUE\ndef f(): return g(0)",
    "partial": "from functools import partial\ndef g(k): return k\nf = partial(g, VALUE)",
    "base-class": "class A:\n K = VALUE\nclass B(A): ...\ndef f(): return B.K",
    "class-scope": "K = VALUE\nclass A:\n K = K\ndef f(): return A.K",
    "by-name": f"{HELPER}\ndef f(): return globals()['g']()",
    "own-module": f"import sys\n{HELPER}\ndef f(): return getattr(sys.modules[__name__], 'g')()",
    "dict": {"idea.py": "import aid\ndef f(): return aid.__dict__['g']()", "aid.py": HELPER},
    "walrus": "L = (K := VALUE)\ndef f(): return K",
    "class-body": "T = [0]\nclass A:\n T[0] = VALUE\ndef f(): return T[0]",
    "other-default": "T = []\ndef g(k=T.append(VALUE)): ...\ndef f(): return T[0]",
    "own-default": "def f(k=0, seen=[]):\n seen.append(k)\n return seen[0]\nfirst = f(VALUE)",
    "setattr": "class A: ...\n_ = setattr(A, 'K', VALUE)\ndef f(): return A.K",
    "configured": "def f(): return f.K\ndef use(k): f.K = k\ndone = use(VALUE)",
    "subclasses": "class A: ...\nclass B(A):\n K = VALUE\ndef f(): return A.__subclasses__()[0].K",
    "class-registry": "class A:\n T = []\n def __init_subclass__(cls): cls.T.append(cls)\n"
    "class B(A):\n K = VALUE\ndef f(): return A.T[0].K",
    "library": "import os\nold = os.environ.setdefault('IDEA_K', 'VALUE')\n"
    "def f(): return int(os.environ.pop('IDEA_K'))",
    "from": {"idea.py": "from aid import g as h\ndef f(): return h()", "aid.py": HELPER},
    "import": {"idea.py": "import aid as a\ndef f(): return a.g()", "aid.py": HELPER},
    "star": {"idea.py": "from aid import *\ndef f(): return g()", "aid.py": HELPER},
    "inner": {"idea.py": "def f():\n from aid import g\n return g()", "aid.py": HELPER},
    "getattr": {"idea.py": "import aid\ndef f(): return getattr(aid, 'g')()", "aid.py": HELPER},
    "importlib": {
        "idea.py": "import importlib\ndef f(): return importlib.import_module('aid').g()",
        "aid.py": HELPER,
    },
    "re-export": {"idea.py": "from aid import g as f", "aid.py": HELPER},
    "cycle": {
        "idea.py": "import aid\nK = VALUE\ndef f(): return aid.g()",
        "aid.py": "import idea\ndef g(): return idea.K",
    },
    "patch": {
        "idea.py": "import aid, patch\ndef f(): return aid.K",
        "aid.py": "",
        "patch.py": "import aid\naid.K = VALUE",
    },
    "namespace": {"idea.py": "import kit.aid\ndef f(): return kit.aid.g()", "kit/aid.py": HELPER},
    "relative": {
        "idea/__init__.py": "from .core import f",
        "idea/core.py": "from . import aid\ndef f(): return aid.g()",
        "idea/aid.py": HELPER,
    },
    "own-path": {
        "idea.py": "import sys, pathlib\nsys.path.insert(0, str(pathlib.Path(__file__).parent / 'lib'))\n"
        "from far_aid import g\ndef f(): return g()",
        "lib/far_aid.py": HELPER,
    },
}
APART = {
    "comment": "def f(): return 0  # VALUE",
    "neighbour": f"import os\n{HELPER}\ndef f(): return os.sep",
    "same-name": f"{HELPER}\ndef f(g=0): return g",
    "constant": "K = VALUE\nL = 0\ndef g(): return K + L\ndef f(): return L",
    "main": "def f(): ...\nif __name__ == '__main__':\n print(f(), VALUE)",
    "decorator": f"def d(g): return g\n@d\n{HELPER}\n@d\ndef f(): ...",
    "partial": "from functools import partial\ndef g(k): ...\nf = partial(g, 0)\nh = partial(g, VALUE)",
    "sibling-class": "class A:\n def __init__(self, k=1): self.k = k\nclass f(A): ...\nclass B(A):\n K = VALUE",
    "table": "import math\nT = math.sqrt(VALUE)\ndef f(): return math.e",
    "new-import": "from math import e, pi as xVALUE\ndef f(): return e",
    "helpers": {
        "idea.py": "import aid\nfrom aid import g, h\ndef f(): return h(), aid.h()",
        "aid.py": f"{HELPER}\nh = int",
    },
}


@pytest.mark.parametrize("files", REACHED.values(), ids=REACHED)
def test_an_edit_that_changes_the_result_changes_the_fingerprint(tmp_path, files):
    fingerprints = set()
    for value in "12":
        fingerprints.add(load(tmp_path, with_value(files, value)).fingerprints["idea:f"])
        assert resolve("idea:f")() == int(value)
    assert len(fingerprints) == 2


@pytest.mark.parametrize("files", APART.values(), ids=APART)
def test_other_edits_and_the_folder_do_not(tmp_path, files):
    one, two = (load(tmp_path / value, with_value(files, value)).fingerprints["idea:f"] for value in "12")
    assert one == two is not None


def test_a_process_without_the_files_imports_the_snapshot(tmp_path):
    files = {"idea.py": "import kit.aid\nfrom box import h\ndef f(): return kit.aid.g() + h()"}
    files |= {"kit/aid.py": "def g(): return 40", "box/__init__.py": "from .deep import h"}
    code = load(tmp_path / "mine", files | {"box/deep.py": "def h(): return 2"})
    (tmp_path / "mine").rename(tmp_path / "gone")
    (tmp_path / "idea.py").write_text("def f(): return 'an old copy'")
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).activate(); import idea; print(idea.f())"
    ran = subprocess.run([sys.executable, "-c", script], input=dumps(code), cwd=tmp_path, capture_output=True)
    assert ran.stdout.strip() == b"42", ran.stderr


def test_an_earlier_working_folder_lends_no_module(tmp_path, monkeypatch):
    (tmp_path / "left_behind.py").write_text("f = int")
    monkeypatch.chdir(tmp_path)
    assert resolve("math:e") > 2
    (tmp_path / "next").mkdir()
    monkeypatch.chdir(tmp_path / "next")
    with pytest.raises(InputError, match="cannot be imported"):
        load(tmp_path / "next", {}, "left_behind:f")


def test_libraries_are_neither_carried_nor_shadowed(tmp_path):
    code = load(
        tmp_path, {"idea.py": "import numpy, json\nf = numpy.sum", "numpy.py": "1 / 0", "json.py": "1 / 0"}
    )
    assert list(code.modules) == ["idea"]
    assert load(tmp_path, {}, "sklearn.svm:SVR").fingerprints == {"sklearn.svm:SVR": None}


def test_an_installed_package_of_the_users_is_fingerprinted(tmp_path):
    sys.path.append(str(installed := tmp_path / "site-packages"))
    codes = [load(installed, {"fitted_in.py": f"def f(): return {n}"}, "fitted_in:f") for n in (1, 2)]
    assert codes[0].fingerprints != codes[1].fingerprints and not codes[0].modules


def test_what_pip_put_in_a_folder_of_its_own_is_a_library(tmp_path):
    (tmp_path / "target" / "tool-1.0.dist-info").mkdir(parents=True)
    (tmp_path / "target" / "tool.py").write_text("g = int")
    sys.path.append(str(tmp_path / "target"))
    assert list(load(tmp_path, {"idea.py": "from tool import g as f"}).modules) == ["idea"]


@pytest.mark.parametrize(
    ("heading", "encoding", "newline"),
    [("", "utf-8-sig", "\r\n"), ("# coding: latin-1\n", "latin-1", "\n")],
)
def test_a_module_is_read_as_python_reads_it(tmp_path, heading, encoding, newline):
    source = "def f():\n    return 'µ'\n"
    (tmp_path / "idea.py").write_text(heading + source, encoding, newline=newline)
    saved = load(tmp_path, {}).fingerprints
    assert resolve("idea:f")() == "µ"
    assert saved == load(tmp_path, {"idea.py": source}).fingerprints

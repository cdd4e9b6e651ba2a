"""Compiled code on disk, through a small package of its own that the tests edit and damage."""

import sys
from importlib import import_module, invalidate_caches

import numba
import pytest

HEAD = "from sm_bootstrap.common import compiled\n"
FILES = {
    "constants": "GAIN = 2\n",
    "callee": HEAD
    + "from edited.constants import GAIN\n@compiled\ndef f(x):\n    return GAIN * x\n",
    "caller": HEAD
    + "from edited import callee\n@compiled\ndef g(x):\n    return callee.f(x) + 1\n",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (folder := tmp_path / "edited").mkdir()
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run():
    """The caller's result as a new process would get it, and whether it came from the cache."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "edited"]:
        del sys.modules[name]
    invalidate_caches()
    caller = import_module("edited.caller").g
    return caller(10), bool(caller.stats.cache_hits)


def test_a_caller_is_compiled_again_only_when_something_it_uses_changes(package):
    assert [run(), run()] == [(21, False), (21, True)]
    (package / "callee.py").write_text("# A remark.\n" + FILES["callee"] + "OTHER = 1\n")
    assert run() == (21, True)
    (package / "callee.py").write_text(FILES["callee"].replace("GAIN * x", "GAIN + x"))
    assert run() == (13, False)
    (package / "constants.py").write_text("GAIN = 30\n")
    assert run() == (41, False)


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_cache_file_is_written_again(package, kept):
    run()
    for file in package.glob("__pycache__/*.nb?"):
        file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert [run(), run()] == [(21, False), (21, True)]


def test_nowhere_to_write_is_no_obstacle(package, monkeypatch):
    # A file in the place of a folder stops even root.
    (package / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(package / "__pycache__"))
    assert [run(), run()] == [(21, False), (21, False)]

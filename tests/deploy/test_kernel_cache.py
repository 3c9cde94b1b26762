import os
import shutil
import subprocess
import sys

import pytest

from selid import jit

OUTER = """
from selid.inner import inner
from selid.jit import kernel

@kernel
def outer():
    return inner()
"""
INNER = """
from selid.constants import ANSWER
from selid.jit import kernel

@kernel
def inner():
    return ANSWER
"""


@pytest.fixture
def package(tmp_path):
    """A stand-in for the package: one kernel calls another, which reads a third module's constant."""
    folder = tmp_path / "selid"
    folder.mkdir()
    shutil.copy(jit.__file__, folder)
    for name, source in {"__init__": "", "outer": OUTER, "inner": INNER, "constants": "ANSWER = 1"}.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def answer_and_cache_hits(package, cache):
    script = "from selid.outer import outer; print(outer(), outer.stats.cache_hits.total())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": str(cache)}
    output = subprocess.check_output([sys.executable, "-Bc", script], cwd=package.parent, env=environment)
    return tuple(map(int, output.split()))


def test_the_cache_serves_until_an_upgrade_changes_an_imported_module(package, tmp_path):
    assert answer_and_cache_hits(package, tmp_path / "cache") == (1, 0)
    assert answer_and_cache_hits(package, tmp_path / "cache") == (1, 1)
    (package / "constants.py").write_text("ANSWER = 2")
    assert answer_and_cache_hits(package, tmp_path / "cache") == (2, 0)


def test_kernels_run_where_no_cache_can_be_written(package):
    in_the_way = package / "__pycache__"
    in_the_way.touch()
    assert answer_and_cache_hits(package, in_the_way / "cache") == (1, 0)

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pseudosim

CALLEE = "from pseudosim.compiled import inline\n\n@inline\ndef rule():\n    return {}\n"
CALLER = """from pseudosim.callee import rule
from pseudosim.compiled import kernel

@kernel
def judge(x):
    return x * rule()
"""


class Install:
    """The cache's own modules, and one kernel."""

    def __init__(self, root):
        self.root, self.package = root, root / "site" / "pseudosim"
        self.package.mkdir(parents=True)
        for name in ("__init__", "compiled", "kernel_cache", "files"):
            shutil.copy(Path(pseudosim.__file__).with_name(f"{name}.py"), self.package)
        (self.package / "callee.py").write_text(CALLEE.format(2))
        (self.package / "caller.py").write_text(CALLER)

    def start(self):
        environment = {"XDG_CACHE_HOME": str(self.root / "personal"), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.Popen(
            [sys.executable, "-c", "from pseudosim.caller import judge; print(judge(3))"],
            cwd=self.package.parent,
            env={**os.environ, **environment, "NUMBA_CACHE_DIR": ""},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run(self):
        return self.start().communicate()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_one_of_two_processes_compiles_and_a_changed_callee_counts(install):
    outputs = [process.communicate() for process in [install.start(), install.start()]]
    assert [printed for printed, _ in outputs] == ["6\n", "6\n"]
    assert sum("Compiling" in said for _, said in outputs) == 1
    (install.package / "callee.py").write_text(CALLEE.format(5))
    assert install.run()[0] == "15\n"
    assert len(list(install.package.rglob("*.nbc"))) == 1


def test_an_install_that_cannot_be_written_compiles_once(install):
    (install.package / "__pycache__").touch()  # unlike permissions, this also stops root
    assert str(install.root / "personal") in install.run()[1]
    assert install.run() == ("6\n", "")
    (kept,) = install.root.rglob("*.nbc")
    kept.write_bytes(kept.read_bytes()[:100])
    assert install.run()[0] == "6\n"


def test_it_works_with_nowhere_to_write(install):
    (install.package / "__pycache__").touch()
    (install.root / "personal").touch()
    printed, said = install.run()
    assert printed == "6\n" and "NUMBA_CACHE_DIR" in said

"""Turns each Python process that finds it into a bare machine with a fake GPU.

FAKE_GPU maps an image's hash to how its `decay` behaves.
"""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
import types
from pathlib import Path

_ALLOWED = {*sys.stdlib_module_names, "numpy", "cuda", "sass2mlir", "__main__"}
_OURS = {"binary", "errors", "exports", "launch", "runtime", "suite", "tuning", "version", "__main__"}


class _Bare:
    def find_spec(self, name, path=None, target=None):
        package, *rest = name.split(".")
        is_ours = package != "sass2mlir" or not rest or rest[0] in _OURS
        if not is_ours or not (package in _ALLOWED or package.startswith("_sysconfigdata")):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _hang(folder):
    """With a child of its own, to show that the whole group goes."""
    helper = subprocess.Popen(["sleep", "100"])
    (folder / "hung").write_text(f"{os.getpid()} {helper.pid}")
    time.sleep(100)


def _kernel(image, name):
    behaviour = _BEHAVIOURS.get(hashlib.sha256(image).hexdigest(), "right")

    def body(x, y, n, steps):
        y[:] = x + (behaviour == "wrong")
        if behaviour == "crash":
            os.write(2, b"last words \xff\x00\x1b<&\n")
            os.kill(os.getpid(), signal.SIGKILL)
        if behaviour == "hang":
            _hang(Path(os.environ["FAKE_FOLDER"]))

    return body, 2.0 if behaviour == "slow" else 1.0, ["f4*", "f4*", "i4", "i4"]


def _install():
    sys.meta_path.insert(0, _Bare())
    if len(sys.orig_argv) > 1 and os.path.isfile(suite := sys.orig_argv[1]):
        sys.path.insert(0, suite)  # as Python is about to, but the fake needs sass2mlir first
    driver = types.ModuleType("driver")
    source = Path(__file__).parents[2] / "support/driver.py"
    exec(compile(source.read_text(), source, "exec"), sys.modules.setdefault("driver", driver).__dict__)
    fake = driver.FakeDriver()
    fake.kernel = _kernel
    fake.install(types.SimpleNamespace(setattr=setattr))


if "FAKE_GPU" in os.environ:
    _BEHAVIOURS = json.loads(os.environ["FAKE_GPU"])
    _install()

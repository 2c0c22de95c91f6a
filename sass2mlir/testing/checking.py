"""`check_pass`: the contracts, FileCheck and the emulator, in one call."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from sass2mlir.authoring.defining import KernelPass
from sass2mlir.pipeline.binaries import Binary
from sass2mlir.testing import snippets
from sass2mlir.testing.running import first_difference

_ROUNDING = 1e-5  # the tolerance where the policy lets roundings move


def check_pass(
    passes: str | KernelPass | Sequence[str | KernelPass],
    source: Binary,
    checks: str,
    *,
    numerics: str = "exact",
    launch: str | os.PathLike[str] | None = None,
    tolerance: float | None = None,
) -> Binary:
    """Assert that nothing is refused, that the listing passes FileCheck, and that no result has changed.

    Without a launch file, small launches are invented. Under exact numerics every bit must agree, unless
    there is a `tolerance`. Returns the edited binary.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if not isinstance(source, Binary):
        raise TypeError("check_pass takes the passes, then a binary from assemble, compile_cuda or load")
    edited = source.edit(passes, numerics=numerics, launch=launch)
    for kernel in edited.result.kernels:
        if kernel.refusals:
            raise AssertionError(f"{kernel.name}: refused by {'; '.join(kernel.refusals)}")
    listing = _listing(edited)
    if complaint := _file_check(listing, checks):
        reports = edited.result.report["kernels"]
        reasons = {
            f"\n{p['pass']} declined: {d['reason']}"
            for k in reports
            for p in k["passes"]
            for d in p["declined"]
        }
        raise AssertionError(f"{complaint}\nthe listing:\n{listing}{''.join(sorted(reasons))}")
    tolerance = _ROUNDING if tolerance is None and edited.result.report["numerics"] else tolerance
    if difference := first_difference(source, edited, Path(launch) if launch else None, tolerance):
        raise AssertionError(difference)
    return edited


def _listing(binary: Binary) -> str:
    lines: list[str] = []
    for kernel in binary.kernels:
        own: Sequence[str] = [
            f"{each} // stall={each.stall}{' yield' * bool(each.yields)}" for each in kernel.instructions
        ]
        lines += snippets.own_lines(own) if snippets.is_snippet(kernel) else [f"{kernel.name}:", *own]
    return "".join(f"{line}\n" for line in lines)


def _file_check(listing: str, checks: str) -> str | None:
    if not importlib.util.find_spec("filecheck"):
        raise ImportError("check_pass needs FileCheck: pip install 'sass2mlir[test]'")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "checks").write_text(textwrap.dedent(checks).strip() + "\n")
        command = (sys.executable, "-m", "filecheck", "--allow-empty", "checks")
        result = subprocess.run(
            command, cwd=folder, input=listing, text=True, capture_output=True, check=False
        )
    return (result.stderr + result.stdout).strip() or "FileCheck has failed" if result.returncode else None

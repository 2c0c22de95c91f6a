"""Compile the subjects, and rewrite each through the installed command line."""

import importlib.util
import os
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import read_launches
from tools.hardware import subjects
from tools.hardware.manifest import ORIGINAL, RECOMPILED, REWRITES, Case, write_manifest

_COMMAND = Path(sysconfig.get_path("scripts")) / "sass2mlir"


def build(folder: Path, glob: str, attention: Path | None) -> bool:
    found, missing = _gather(attention)
    cases = [_lay_out(folder, subject) for subject in found if fnmatchcase(subject.name, glob)]
    if not cases:
        raise BadInputError(f"no case matches {glob!r}")
    write_manifest(folder, cases, missing)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(_rewrite, case, rewrite) for case in cases for rewrite in REWRITES[case.check]]
    for what in missing:
        print(f"not built: {what}")
    succeeded = sum(job.result() for job in jobs)
    print(f"{len(cases)} cases; {succeeded} of {len(jobs)} rewrites succeeded")
    return succeeded == len(jobs)


def _gather(attention: Path | None) -> tuple[list[subjects.Subject], list[str]]:
    found, missing = list(subjects.bundled()), []
    if attention:
        found += subjects.flash_attention(attention)
    else:
        missing.append("FlashAttention-2, for want of --attention")
    if importlib.util.find_spec("triton"):
        found += subjects.triton_kernels()
    else:
        missing.append("Triton's kernels, for want of triton")
    return found, missing


def _lay_out(folder: Path, subject: subjects.Subject) -> Case:
    case = Case("fma" if subject.recompiled else "pad", folder / subject.name)
    case.folder.mkdir(parents=True, exist_ok=True)
    case.launch_file.write_text(subject.launch_file)
    case.cubin(ORIGINAL).write_bytes(subject.cubin)
    if subject.recompiled:
        case.cubin(RECOMPILED).write_bytes(subject.recompiled)
    # A rewrite that fails must not leave an earlier build's output to be tested in its place.
    for rewrite in REWRITES[case.check]:
        case.cubin(rewrite).unlink(missing_ok=True)
        case.report(rewrite).unlink(missing_ok=True)
    return case


def _rewrite(case: Case, rewrite: str) -> bool:
    first, *others = read_launches(case.launch_file)
    command: list[str | Path] = [_COMMAND, "rewrite", case.cubin(ORIGINAL), "-o", case.cubin(rewrite)]
    command += [*REWRITES[case.check][rewrite], "--kernel", "*" if others else first.kernel]
    command += ["--strict", "--report", case.report(rewrite)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    status = f"FAILED with status {result.returncode}\n{result.stdout}" if result.returncode else "rewritten"
    print(f"{case.name}, {rewrite}: {status}", flush=True)
    return result.returncode == 0

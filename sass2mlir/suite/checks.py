"""Start a case's checks in their processes, and say what became of them."""

import functools
import json
import signal
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from sass2mlir.suite import child, sanitizer
from sass2mlir.suite.model import Case, Fault, Findings, failure
from sass2mlir.suite.outputs import ORIGINAL, REWRITTEN
from sass2mlir.suite.process import last_words, run_alone
from sass2mlir.tuning.plain import from_plain


class Checks:
    """Of the suite that was unpacked into `folder`. Any number may run at once, from threads."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._stop = folder, threading.Event()

    def stop(self) -> None:
        self._stop.set()

    def on_gpu(self, case: Case) -> Findings:
        return self._in_child(case, case.limits.timeout, (), "gpu", percent=case.limits.max_slowdown)

    def on_cpu(self, case: Case) -> Findings:
        return self._in_child(case, case.limits.timeout, (), "cpu")

    def sanitized(self, program: str, tool: str, case: Case) -> Findings:
        watch = functools.partial(self._watch, program, tool, case)
        ending, rewritten = watch(REWRITTEN)
        original = watch(ORIGINAL)[1] if rewritten.sites else rewritten
        if not ending.problems:
            return sanitizer.blame(tool, rewritten, original)
        # What the tool found before the end says more than the end does.
        problems = tuple(each._replace(text=f"under {tool}: {each.text}") for each in ending.problems)
        found = sanitizer.blame(tool, rewritten, original) if rewritten.sites else Findings()
        return found.plus(Findings(problems, rewritten.remarks[:3]))

    def _watch(self, program: str, tool: str, case: Case, side: int) -> tuple[Findings, sanitizer.Report]:
        with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".log") as file:
            log, seconds = Path(file.name), sanitizer.PATIENCE * case.limits.timeout
            wrapper = sanitizer.sanitizing(program, tool, log)
            ending = self._in_child(case, seconds, wrapper, "watched", side=side, tool=tool)
            return ending, sanitizer.read_report(log.read_text(errors="backslashreplace"))

    def _in_child(
        self, case: Case, seconds: float, wrapper: Sequence[str], check: str, **options: object
    ) -> Findings:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        request = json.dumps([str(self._folder), case.name, str(folder), check, options])
        command = [*wrapper, sys.executable, "-P", "-m", child.__name__, request]
        status = run_alone(command, folder, seconds, self._stop)
        step = (folder / child.STEP).exists() and (folder / child.STEP).read_text()
        place = f"while {step or 'starting'}"
        if status is None:
            return failure(Fault.TIMEOUT, f"stopped after {seconds:g} s, {place}")
        if status == 0 and (folder / child.FINDINGS).exists():
            return from_plain(Findings, json.loads((folder / child.FINDINGS).read_text()))
        words = last_words(folder)
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        text = ": ".join([f"its process ended ({cause}) {place}", *words.splitlines()[-1:]])
        return failure(Fault.CRASH, text)._replace(notes=tuple(filter(None, [words])))

"""What is measured on one cubin. Each measure goes through the command line, as a user's script would."""

import contextlib
import glob
import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa.codec import decode
from sass2mlir.isa.render import render
from tools.command import sass2mlir
from tools.figures.changes import altered_share, moved_share
from tools.oracle import Touched, disassemble, life_ranges
from tools.positions import compare
from tools.toolchain import NVDISASM

# -plr describes a calling convention at these, or nothing. tests/isa/test_effects.py covers them.
_BEYOND_PLR = re.compile(r"(@\S+ )?(CALL|RET|P2R|R2P|UP2UR|UR2UP)\b")
_MATRIX_IN_REGISTERS = re.compile(r"GMMA\S* \w+, R\d+, gdesc\[UR(\d+)\]")


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)  # one for each thing that fell short
    shares: dict[str, list[float]] = field(default_factory=dict)  # of each kernel's instructions

    def count(self, what: str, note: str | None = None) -> None:
        self.counts[what] += 1
        if note:
            self.notes.append(f"{what}: {note}")

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        for what, shares in other.shares.items():
            self.shares.setdefault(what, []).extend(shares)


def text(cubin: Path) -> Tally:
    """Each distinct word goes to nvdisasm once, and counts as often as it occurs."""
    code = b"".join(function.text for function in read_cubin(cubin).functions)
    words = Counter(int.from_bytes(code[at : at + 16], "little") for at in range(0, len(code), 16))
    tally = Tally(Counter(instructions=words.total()))
    for (word, count), printed in zip(words.items(), disassemble(list(words)), strict=True):
        operation = decode(word)
        ours = render(word, printed.offset if printed else 0)
        if not operation.known or printed is None or ours != printed.text.rstrip():
            what = "text differs" if operation.known else "opaque"
            tally.counts[what] += count
            tally.notes.append(f"{what}: {ours} is {printed and printed.text}")
        if operation.known and operation.spare:
            tally.counts["with spare bits"] += count
            tally.notes.append(f"with spare bits: {ours} has {operation.spare:#x}")
    return tally


def effects(cubin: Path) -> Tally:
    """nvdisasm 13 has no -plr for ABI 7. NVDISASM_ABI7 names an older one, such as 12.4."""
    tally, parsed = Tally(), read_cubin(cubin)
    nvdisasm = os.environ.get("NVDISASM_ABI7") if parsed.abi == 7 else NVDISASM
    if not parsed.functions:
        return tally
    if not nvdisasm:
        return Tally(Counter({"cubins without an oracle": 1}))
    listing = {
        kernel["name"]: kernel["instructions"]
        for kernel in json.loads(sass2mlir("disasm", cubin, "--json"))["kernels"]
    }
    for name, touched in life_ranges(cubin, Path(nvdisasm)):
        entry = listing[name][touched.offset // 16]
        if _BEYOND_PLR.match(entry["text"]) or not entry["known"]:
            tally.count("beyond -plr")
        elif _agrees(entry, touched):
            tally.count("agree")
        else:
            tally.count(
                "differ",
                f"{entry['text']}: -plr reads {sorted(touched.reads)}, writes {sorted(touched.writes)}",
            )
    return tally


def _agrees(entry: dict[str, Any], touched: Touched) -> bool:
    reads, writes = ({name for name in entry[role] if name[0] != "B"} for role in ("reads", "writes"))
    excused = set(entry["keeps"]) - reads
    if match := _MATRIX_IN_REGISTERS.search(entry["text"]):
        excused |= {f"UR{int(match[1]) + half}" for half in (0, 1)}
    return reads == touched.reads - excused and writes == touched.writes


@contextlib.contextmanager
def _rewritten(cubin: Path, passes: str, tally: Tally, *options: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        output, report = Path(folder, "out.cubin"), Path(folder, "report.json")
        sass2mlir("rewrite", cubin, "-o", output, "--passes", passes, "--report", report, *options)
        for kernel in json.loads(report.read_text())["kernels"]:
            reason = kernel["passes"][0].get("reason")
            tally.count(
                f"kernels {kernel['status']}",
                reason and f"{reason} {kernel['passes'][0]['instructions']} in {kernel['name']}",
            )
        yield output


def _round_trip(passes: str) -> Callable[[Path], Tally]:
    def measure(cubin: Path) -> Tally:
        tally = Tally()
        with _rewritten(cubin, passes, tally) as output:
            is_same = output.read_bytes() == cubin.read_bytes()
        tally.count(
            "files identical" if is_same else "files differ", None if is_same else "the bytes changed"
        )
        return tally

    return measure


def pad(cubin: Path) -> Tally:
    tally = Tally()
    with _rewritten(cubin, "pad", tally) as output:
        if tally.counts["kernels rewritten"]:
            comparison = compare(cubin, output)
            tally.counts["positions compared"] = comparison.compared.total()
            for position in comparison.misplaced:
                tally.count("positions misplaced", position)
    return tally


def check(cubin: Path) -> Tally:
    tally = Tally()
    for kernel in json.loads(sass2mlir("check", cubin, "--json"))["kernels"]:
        tally.count("kernels")
        for finding in kernel["contracts"]:
            what = f"{finding['contract']} {finding['verdict']}"
            if finding["verdict"] != "proved":
                tally.count(what, f"{finding['reason']} {finding['offsets']} in {kernel['name']}")
            elif finding["contract"] == "completion":
                tally.count(what)
    return tally


def _recoding(passes: str, **shares: Callable[[bytes, bytes], float]) -> Callable[[Path, str | None], Tally]:
    """Of one kernel, or of all. One that was refused has shares of zero."""

    def measure(cubin: Path, kernel: str | None) -> Tally:
        tally = Tally()
        with _rewritten(
            cubin, passes, tally, *(("--kernel", glob.escape(kernel)) if kernel else ())
        ) as output:
            pairs = zip(read_cubin(cubin).functions, read_cubin(output).functions, strict=True)
        texts = [(old.text, new.text) for old, new in pairs if kernel in (None, old.name)]
        tally.shares = {what: [share(*pair) for pair in texts] for what, share in shares.items()}
        return tally

    return measure


BY_KERNEL = {
    "resched": _recoding("resched"),
    "shuffle": _recoding("shuffle", moved=moved_share, altered=altered_share),
    "rename": _recoding("rename", renamed=altered_share),
}

MEASURES: dict[str, Callable[[Path], Tally]] = {
    "text": text,
    "effects": effects,
    "none": _round_trip("none"),
    "reencode": _round_trip("reencode"),
    "pad": pad,
    "check": check,
}

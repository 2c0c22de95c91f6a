"""Reads a file of routines, which a person may have edited. MLIR parses and verifies it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from torch_mlir import ir

from sass2mlir.errors import BadInputError
from sass2mlir.ir.builder import Builder, Handle
from sass2mlir.ir.dialect import FORMAT_VERSION, KernelOp
from sass2mlir.ir.lower import line_of, lower
from sass2mlir.ir.routine import Routine
from sass2mlir.kernel.budget import MAX_REGISTERS

_KERNEL_START = re.compile(r'^"sass\.kernel"', re.MULTILINE)
_VERSION = re.compile(r"\bversion = (\d+)")
_ESCAPES = re.compile(r"\\[0-9a-fA-F]{2}(?:\\[0-9a-fA-F]{2})*")
_WORD = re.compile(r"[0-9a-fA-F]{32}")
_KINDS = {
    "control": ir.StringAttr,
    "word": ir.StringAttr,
    "target": ir.StringAttr,
    "table": ir.ArrayAttr,
    "at": ir.IntegerAttr,
    "pinned": ir.UnitAttr,
}
_VERIFIED = frozenset(("asm", "id", "holds", "operandSegmentSizes", "resultSegmentSizes"))


def parse_module(text: str) -> Iterator[Routine]:
    """The file's routines, one at a time. Raises BadInputError on reaching one that is wrong."""
    names = set()
    for piece in _pieces(text.removeprefix("\ufeff")):
        builder = Builder()
        for kernel in _parse(piece, builder).body:
            _check_kernel(kernel)
            routine = Routine(builder, kernel)
            lower(routine)  # reports the assembly, control codes and labels that are wrong
            if routine.name in names:
                raise BadInputError(f"{line_of(kernel)}: a second kernel is named {routine.name}")
            names.add(routine.name)
            yield routine
    if not names and "!sass." not in text:
        raise BadInputError("the file holds no sass.kernel: make one with `lift`")


def _pieces(text: str) -> Iterator[str]:
    """Each kernel after the file's preamble, at its own line numbers, so that memory is held for one only.

    A file that another tool has wrapped in a module has no kernel in its first column, and is read whole.
    """
    starts = [match.start() for match in _KERNEL_START.finditer(text)]
    preamble = text[: starts[0]] if starts else text
    if len(starts) < 2 or re.search(r"^[^/]*\bmodule\b", preamble, re.MULTILINE):
        yield text
        return
    skipped = 0
    for start, end in pairwise([*starts, len(text)]):
        yield preamble + "\n" * skipped + text[start:end]
        skipped += text.count("\n", start, end)


def _parse(text: str, builder: Builder) -> Handle:
    for escapes in _ESCAPES.findall(text):  # MLIR takes any bytes in a string, and its bindings do not
        if "\ufffd" in bytes.fromhex(escapes.replace("\\", "")).decode(errors="replace"):
            raise BadInputError(f"the escapes {escapes} are not UTF-8")
    try:
        return builder.parse(text)
    except ir.MLIRError as error:
        if version := _VERSION.search(text):  # another version may not even parse
            _check_version(int(version[1]))
        first = error.error_diagnostics[0]
        message = " ".join(first.message.partition(", has ")[0].split())  # the rest reprints a whole op
        if "SegmentSizes" in message:
            message += ': a new instruction needs no values if it is a "sass.asm"'
        raise BadInputError(f"{line_of(first)}: {message}") from None


def _check_version(version: int) -> None:
    if version != FORMAT_VERSION:
        raise BadInputError(f"the file has format version {version}, not {FORMAT_VERSION}: lift it again")


def _check_kernel(kernel: Handle) -> None:
    if not isinstance(kernel, KernelOp):
        raise BadInputError(f"{line_of(kernel)}: expected sass.kernel, found {kernel.operation.name}")
    _check_version(kernel.version.value)
    count = kernel.attributes.get("registers")
    if count is not None and not (isinstance(count, ir.IntegerAttr) and 0 < count.value <= MAX_REGISTERS):
        raise BadInputError(f"{line_of(kernel)}: `registers` must lie between 1 and {MAX_REGISTERS}")
    for block in kernel.body.blocks:
        for op in block:
            if fault := _fault(op):
                raise BadInputError(f"{line_of(op)}: {fault}")


def _fault(op: Handle) -> str | None:
    """IRDL has no optional attributes and lets any other pass, so a misspelt one would be ignored."""
    name = op.operation.name
    if not name.startswith("sass.") or name == "sass.kernel":
        return f"{name} cannot stand in a kernel"
    for key, attribute in op.attributes.items():
        if key == "asm" and not hasattr(op, "asm"):
            return f"{name} holds no instruction"
        if key in _VERIFIED:
            continue
        if key not in _KINDS:
            return f"unknown attribute `{key}`"
        if not isinstance(attribute, _KINDS[key]) or not _is_well_formed(key, attribute):
            return f"attribute `{key}` cannot be {attribute}"
        if key == "target" and op.successors:
            return f"{name} takes no `target`: change its first successor"
    return None


def _is_well_formed(key: str, attribute: Handle) -> bool:
    if key == "table":
        return all(isinstance(entry, ir.StringAttr) for entry in attribute)
    return key != "word" or bool(_WORD.fullmatch(attribute.value))

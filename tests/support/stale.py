"""Fix-ups that were forgotten: each puts one kind of the source's code positions into a padded function."""

from collections.abc import Callable
from typing import NamedTuple

from sass2mlir.binary.attributes import Id
from sass2mlir.binary.frames import frame_rows, with_rows
from sass2mlir.binary.lines import read_lines, write_lines
from tests.support.intents import padded
from tests.support.routines import compiled


class Stale(NamedTuple):
    kernel: str
    fields: Callable  # of the source kernel, the intent and the right function: the fields to replace
    reason: str  # in the verdict of `layout`
    seen_as: str | None  # the kind of position that tools.positions reports
    options: tuple[str, ...] = ("-lineinfo",)


def stale_edit(fault):
    kernel = compiled("control_flow.cu", *fault.options)[fault.kernel]
    return kernel, padded(kernel)


def _words(opcode, only_targets=False):
    def fields(kernel, intent, new):
        text = bytearray(new.text)
        for index, step in enumerate(intent.steps):
            if step.operation.opcode == opcode and not (only_targets and step.target is None):
                text[16 * index : 16 * index + 16] = step.word.to_bytes(16, "little")
        return {"text": bytes(text)}

    return fields


def _attribute(id):
    def fields(kernel, _, new):
        pairs = zip(kernel.function.attributes, new.attributes, strict=True)
        return {"attributes": tuple(old if old.id == id else right for old, right in pairs)}

    return fields


def _part(field, part):
    def fields(kernel, _, new):
        pairs = zip(getattr(kernel.function, field), getattr(new, field), strict=True)
        return {field: tuple(right._replace(**{part: getattr(old, part)}) for old, right in pairs)}

    return fields


def _constants(kernel, _intent, _new):
    return {"constants": kernel.function.constants}


def _frame_rows(kernel, _, new):
    (old,), (right,) = kernel.function.frames, new.frames
    return {"frames": (with_rows(right, frame_rows(old)),)}


def _line_rows(section):
    def fields(kernel, _, new):
        pairs = zip(kernel.function.lines, new.lines, strict=True)
        return {
            "lines": tuple(
                write_lines(old, read_lines(old).rows, len(new.text)) if old.section == section else right
                for old, right in pairs
            )
        }

    return fields


def _stale_attribute(kernel, id):
    return Stale(kernel, _attribute(id), f"EIATTR_{id.name} is stale", f"EIATTR_{id.name}")


_RDC = ("-rdc=true",)
STALE = {
    "branch": Stale("k_grid", _words("BRA"), "does not name its target", "BRA"),
    "reconvergence": Stale("k_warp", _words("BSSY"), "does not name its target", "BSSY"),
    "call": Stale("k_call", _words("CALL"), "does not name its target", None),
    "return base": Stale("k_div", _words("RET"), "not from the function's start", None),
    "table base": Stale("k_switch", _words("BRX"), "not from the function's start", "BRX base"),
    "return address": Stale("k_rec", _words("MOV", True), "does not name its target", "return address"),
    "jump table": Stale("k_switch", _constants, "jump table in the constant bank", "jump table"),
    "exits": _stale_attribute("k_warp", Id.EXIT_INSTR_OFFSETS),
    "groups": _stale_attribute("k_warp", Id.COOP_GROUP_INSTR_OFFSETS),
    "warp-wide": _stale_attribute("k_grid", Id.INT_WARP_WIDE_INSTR_OFFSETS),
    "syscalls": _stale_attribute("k_printf", Id.SYSCALL_OFFSETS),
    "annotations": _stale_attribute("k_spill", Id.ANNOTATIONS),
    "branch targets": _stale_attribute("k_switch", Id.INDIRECT_BRANCH_TARGETS)._replace(seen_as=None),
    "symbol value": Stale("k_call", _part("symbols", "offset"), "the symbol", None),
    "symbol size": Stale("k_printf", _part("symbols", "size"), "no longer ends", "symbol"),
    "relocation place": Stale("k_printf", _part("relocations", "offset"), "missing or stale", None, _RDC),
    "relocation addend": Stale(
        "k_call", _part("relocations", "addend"), "missing or stale", "relocation", _RDC
    ),
    "frame start": Stale("k_div", _part("frames", "offset"), "no longer covers", ".debug_frame"),
    "frame size": Stale("k_warp", _part("frames", "size"), "no longer covers", ".debug_frame"),
    "frame rows": Stale("k_spill", _frame_rows, "row of .debug_frame", ".debug_frame"),
    "source lines": Stale("k_grid", _line_rows(".debug_line"), "another source line", ".debug_line"),
    "PTX lines": Stale(
        "k_rec", _line_rows(".nv_debug_line_sass"), "another source line", ".nv_debug_line_sass"
    ),
}

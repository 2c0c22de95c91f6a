"""A kernel's instructions, blocks and register pressure, as the page's script reads them."""

from collections.abc import Sequence

from sass2mlir.binary.function import Function
from sass2mlir.diff.code import length_of
from sass2mlir.diff.model import Figures, KernelDiff
from sass2mlir.errors import RefusalError
from sass2mlir.ir.attributes import spell_control
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.loops import loop_depths
from sass2mlir.kernel.model import Kernel
from sass2mlir.pages.pressure import live_registers
from sass2mlir.pipeline.documents import Document


def one_side(function: Function, **more: object) -> Document:
    return {"sides": [_side(function) | more]}


def both_sides(kernel: KernelDiff) -> Document:
    """Or one, where there is no other or the two agree."""
    if not (kernel.a and kernel.b and kernel.rows):
        return one_side(kernel.latest.function)
    return {
        "sides": [_side(kernel.a.function), _side(kernel.b.function)],
        "rows": [(row.a, row.b, *[row.kind] * (row.kind != "same"), *row.notes) for row in kernel.rows],
    }


def figures_of(*sides: Figures) -> list[Document]:
    return [{"name": name, "values": values} for name, *values in zip(Figures._fields, *sides, strict=True)]


def _side(function: Function) -> Document:
    kernel, length = decode_kernel(function), length_of(function)
    instructions = kernel.instructions[:length]
    numbers = {control: n for n, control in enumerate(dict.fromkeys(each.control for each in instructions))}
    side = {
        "text": [text for _, text in render_all([each.word for each in instructions])],
        "control": [numbers[each.control] for each in instructions],
        "controls": list(map(spell_control, numbers)),
        "registers": function.register_count,
    }
    try:
        return side | {"blocks": _blocks(kernel, length), "live": live_registers(kernel)[:length]}
    except RefusalError as refusal:
        return side | {"refusal": str(refusal)}


def _blocks(kernel: Kernel, length: int) -> Sequence[Document]:
    """Those that control can reach."""
    flow, depths = kernel.analysis(control_flow), kernel.analysis(loop_depths)
    places = {number: place for place, number in enumerate(sorted(flow.order))}
    return [
        {
            "start": flow.blocks[number].start,
            "end": min(flow.blocks[number].end, length),
            "depth": depths[number],
            "to": [places[successor] for successor in flow.blocks[number].successors],
        }
        for number in places
    ]

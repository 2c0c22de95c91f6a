"""The emitter under an independent judge, and that judge under stale positions."""

import dataclasses

import pytest

from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.emit.emitter import emit
from tests.support.intents import movable, padded
from tests.support.stale import STALE, stale_edit
from tools.corpus import cubins
from tools.positions import compare, misplaced
from tools.toolchain import KERNELS, compile_cubin

EVERYWHERE = {"BRA", "EIATTR_EXIT_INSTR_OFFSETS", "symbol", ".debug_frame"}
CONTROL_FLOW = {"BSSY", "CALL", "jump table", "EIATTR_INDIRECT_BRANCH_TARGETS", "EIATTR_ANNOTATIONS"}
LINKED = CONTROL_FLOW | {"RET", "LEPC", "BRX base", "return address", "EIATTR_SYSCALL_OFFSETS"}


def require_padding_in_place(path, tmp_path, kinds):
    cubin = read_cubin(path)
    changed = [emit(kernel, padded(kernel)) for kernel in movable(cubin)]
    (tmp_path / "padded").write_bytes(data := cubin.assemble(changed))
    assert set(changed) <= set(Cubin.parse(data).functions)
    comparison = compare(path, tmp_path / "padded")
    assert comparison.misplaced == []
    assert comparison.inserted > len(changed) and EVERYWHERE | kinds <= comparison.compared.keys()


@pytest.mark.parametrize(
    ("source", "abi", "options", "kinds"),
    [
        ("control_flow.cu", 8, (), LINKED),
        ("control_flow.cu", 7, ("-lineinfo",), LINKED | {".debug_line", ".nv_debug_line_sass"}),
        ("control_flow.cu", 7, ("-rdc=true",), CONTROL_FLOW | {"relocation"}),
        ("printf_table.cu", 8, ("-lineinfo",), {"LEPC", ".debug_line"}),
        ("mbar_pipeline.cu", 8, (), {"EIATTR_MBARRIER_INSTR_OFFSETS"}),
    ],
)
def test_padding_compiled_code(source, abi, options, kinds, tmp_path):
    require_padding_in_place(compile_cubin(KERNELS / source, *options, abi=abi), tmp_path, kinds)


@pytest.mark.parametrize("library", ["nvjpeg", "nvjpeg-cu12"])
def test_padding_vendor_code(library, tmp_path):
    with_callees = [
        path for path in cubins(library) if any(len(f.symbols) > 1 for f in read_cubin(path).functions)
    ]
    smallest = min(with_callees, key=lambda path: path.stat().st_size)
    require_padding_in_place(smallest, tmp_path, {"CALL", "return address"})


@pytest.mark.parametrize("options", [("-lineinfo",), ("-rdc=true",)])
def test_the_judge_sees_each_stale_position(options, tmp_path):
    """All faults go into one cubin, since nvdisasm is slow to start."""
    path = compile_cubin(KERNELS / "control_flow.cu", *options)
    faults = {name: fault for name, fault in STALE.items() if fault.options == options and fault.seen_as}
    functions = {}
    for fault in faults.values():
        kernel, intent = stale_edit(fault)
        function = functions.get(kernel.name) or emit(kernel, intent)
        functions[kernel.name] = dataclasses.replace(function, **fault.fields(kernel, intent, function))
    (tmp_path / "stale").write_bytes(read_cubin(path).assemble(functions.values()))
    found = misplaced(path, tmp_path / "stale")
    unseen = [
        name
        for name, fault in faults.items()
        if not any(line.startswith(f"{fault.seen_as}: .text.{fault.kernel}") for line in found)
    ]
    assert not unseen, found

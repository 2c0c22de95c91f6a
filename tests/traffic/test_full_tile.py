import dataclasses
import importlib.util
import itertools
import subprocess
import sys

import numpy as np
import pytest

from sass2mlir.kernel.references import references
from sass2mlir.launch.contents import initial_contents
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.instructions.transfers import size_of
from tests.support.traffic import kernel_in, listing, rewritten
from tools.traffic.launches import MASKED, masked_launch, masked_launches

NO_GUARD_IS_LEFT = """
CHECK:      {{@P[0-6]}} BRA
CHECK-NOT:  {{@|ISETP|U8}}
CHECK:      LDG.E.128
CHECK-NOT:  {{@|ISETP|U8}}
CHECK:      LDG.E.128
CHECK-NOT:  {{@|ISETP|U8}}
CHECK:      STG.E.128
CHECK-NEXT: EXIT
CHECK:      {{@!P[0-6]}} LDG.E.U8
"""


def full_tile(kernel, passes="full-tile", options=()):
    return rewritten(
        "workloads.cu" if kernel == "masked_add" else "masked.cu", passes, kernel, options=options
    )


def fast_path(cubin, name):
    kernel = kernel_in(cubin, name)
    branch, slow = min(kernel.analysis(references).targets.items())
    return [each.operation for each in kernel.instructions[branch + 1 : slow]]


def sizes(operations, opcode):
    return tuple(sorted(size_of(each)[0] for each in operations if each.opcode == opcode))


def file_check(lines, folder):
    (folder / "checks").write_text(NO_GUARD_IS_LEFT)
    command = sys.executable, "-m", "filecheck", folder / "checks"
    return subprocess.run(command, input="\n".join(lines), text=True, capture_output=True)


def test_masked_add_has_no_guard_on_its_fast_path_and_is_right_at_every_edge(tmp_path):
    result = full_tile("masked_add")
    assert result.sidecar is None
    checked = file_check(listing(result.output, "masked_add"), tmp_path)
    assert checked.returncode == 0, checked.stderr
    assert file_check(listing(result.source, "masked_add"), tmp_path).returncode
    lengths = [(length, (0, 0, 0)) for length in (*range(20), *range(495, 530), *range(1007, 1042))]
    shifts = [tuple(n * bit for bit in mask) for n in range(1, 16) for mask in np.eye(3, dtype=int).tolist()]
    for length, starts in (*lengths, *((1030, each) for each in (*shifts, (5, 5, 5), (16, 32, 48)))):
        launch = masked_launch("masked_add", length, starts, block=32)
        *_, expected = arrays = [initial_contents(buffer).copy() for buffer in launch.buffers]
        a, b, c = (array[start:][:length] for array, start in zip(arrays, starts, strict=True))
        c[:] = a + b
        assert emulate(result.output, [launch])["c"].tolist() == expected.tolist(), (length, starts)
    aligned, shifted = (masked_launch("masked_add", 4096, (n, 0, 0)) for n in (0, 1))
    assert emulate(result.output, [aligned]).instructions < emulate(result.output, [shifted]).instructions


@pytest.mark.parametrize("kernel", sorted(MASKED.keys() - {"masked_add", "long_index", "shorts", "strided"}))
def test_a_fast_path_has_the_widest_accesses_and_the_results_of_its_source(kernel):
    result = full_tile(kernel)
    fast = fast_path(result.output, kernel)
    assert (sizes(fast, "LDG"), sizes(fast, "STG")) == MASKED[kernel][3:]
    for launch in masked_launches(kernel):
        assert not result.differing([launch]), launch


def test_a_matrix_is_merged_where_its_rows_are_aligned():
    result, counts = full_tile("matrix"), {}
    assert sizes(fast_path(result.output, "matrix"), "STG") == (8,)
    for side in (63, 64, 65, 66, 68):
        launch = masked_launch("shorts", side * side)
        launch = dataclasses.replace(launch, kernel="matrix", grid=(3, 18, 1), block=(8, 4, 1))
        size = dataclasses.replace(launch.arguments[3], data=side.to_bytes(4, "little"))
        launch = dataclasses.replace(launch, arguments=(*launch.arguments[:3], size))
        assert not result.differing([launch]), side
        counts[side] = emulate(result.output, [launch], blocks=[(0, 0, 0)]).instructions
    assert counts[64] == counts[68] != counts[63] == counts[65] == counts[66]


def test_guards_that_are_no_masks_leave_a_kernel_as_it_is():
    result = full_tile("unmasked")
    assert result.output.data == result.source.data
    assert result.steps("unmasked")[0]["status"] == "unchanged"


def test_accesses_merge_in_a_kernel_that_has_no_mask():
    result = full_tile("whole_tiles")
    assert sizes(fast_path(result.output, "whole_tiles"), "STG") == (8,)
    for starts in ((0, 0, 0), (1, 0, 0), (0, 0, 1)):
        assert not result.differing([masked_launch("whole_tiles", 127, starts, spec=MASKED["quotients"])])


def test_a_merge_that_is_not_made_has_a_reason():
    assert full_tile("scattered").declined("scattered") == {
        "adjacent accesses would pass one that may overlap them"
    }


@pytest.mark.parametrize(("widest", "stores"), [(1, (4,) * 4), (8, (8, 8))])
def test_the_width_can_be_limited_and_lines_are_kept(widest, stores):
    result = full_tile("quotients", f"full-tile{{widest={widest}}}", ("-lineinfo",))
    assert sizes(fast_path(result.output, "quotients"), "STG") == stores
    for launch in itertools.islice(masked_launches("quotients"), 4, 10):
        assert not result.differing([launch])


def test_a_width_that_no_access_has_is_bad_input(sass2mlir, unfused, tmp_path):
    result = sass2mlir("rewrite", unfused, "-o", tmp_path / "out", "--passes", "full-tile{widest=3}")
    assert result.status == 2 and "`widest` is one of" in result.err


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
def test_a_triton_kernel_loses_its_masks_and_gains_wide_accesses():
    from tools.traffic.build import swiglu, triton_cases

    (case,) = triton_cases({"small": swiglu(3 * 1024 - 3)})
    result = rewritten(case.source, "full-tile")
    fast = fast_path(result.output, "swiglu")
    assert (sizes(fast, "LDG"), sizes(fast, "STG")) == ((16, 16), (16,))
    assert not any(each.guarded for each in fast if each.opcode in ("LDG", "STG", "EXIT"))
    assert not result.differing(case.checked)

"""The corpus figures' own measures, on the cubins that are small enough for every run."""

import pytest

from tools.corpus import cubins
from tools.figures.inputs import instructions_in
from tools.figures.measures import MEASURES
from tools.toolchain import KERNELS, compile_cubin

LIBRARIES = ["nvjpeg", "nvjpeg-cu12"]


@pytest.mark.parametrize("passes", ["none", "reencode"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_vendor_files_come_back_byte_for_byte(library, passes):
    for cubin in cubins(library):
        tally = MEASURES[passes](cubin)
        assert (tally.counts["files identical"], tally.notes) == (1, [])


@pytest.mark.parametrize("options", [(), ("-lineinfo",), ("-G",), ("-rdc=true",)])
@pytest.mark.parametrize("abi", [7, 8])
def test_every_kind_of_build_comes_back_byte_for_byte(abi, options):
    tally = MEASURES["reencode"](compile_cubin(KERNELS / "control_flow.cu", *options, abi=abi))
    assert tally.counts["files identical"] == 1
    assert tally.counts["kernels rewritten"] >= 10


@pytest.mark.parametrize("library", LIBRARIES)
def test_vendor_kernels_are_padded_with_every_position_in_place(library):
    tally = MEASURES["pad"](max(cubins(library), key=instructions_in))
    assert tally.notes == []
    assert tally.counts["positions compared"] > 100


@pytest.mark.parametrize("library", LIBRARIES)
def test_vendor_kernels_keep_every_contract(library):
    tallies = [MEASURES["check"](cubin) for cubin in cubins(library)]
    assert [note for tally in tallies for note in tally.notes] == []
    assert sum(tally.counts["completion proved"] for tally in tallies) == 248

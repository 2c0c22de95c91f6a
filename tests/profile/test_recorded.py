"""The emulator's counts beside those that Nsight Compute measured on an H100."""

import lzma
from pathlib import Path

from tools.toolchain import KERNELS, compile_cubin


def test_every_count_and_wavefront_is_the_measured_one(profiled, tmp_path):
    (tmp_path / "source.csv").write_bytes(
        lzma.decompress(Path(__file__).with_name("h100.csv.xz").read_bytes())
    )
    options = "--launch", KERNELS / "profiled.json", "--blocks", "all", "--ncu", tmp_path / "source.csv"
    profiles = profiled(compile_cubin(KERNELS / "profiled.cu", "-lineinfo"), *options)
    measured = [each for profile in profiles for each in profile["instructions"] if each["measured"]]

    def figures(counts):
        return counts["warps"], counts["lanes"], counts["enabled"], (counts["wavefronts"] or {}).get("actual")

    assert sum(bool(each["counts"]["wavefronts"]) for each in measured) == 50
    assert [figures(each["counts"]) for each in measured] == [
        figures(each["measured"]["counts"]) for each in measured
    ]

"""The emulator's counts beside those that Nsight Compute measured on an H100."""

import lzma
import operator
from pathlib import Path

from tools.toolchain import KERNELS, compile_cubin


def traffic(counts):
    return [(counts[kind] or {}).get("actual", 0) for kind in ("wavefronts", "sectors")]


def test_every_count_is_the_measured_one(profiled, tmp_path):
    (tmp_path / "source.csv").write_bytes(
        lzma.decompress(Path(__file__).with_name("h100.csv.xz").read_bytes())
    )
    options = "--launch", KERNELS / "profiled.json", "--blocks", "all", "--ncu", tmp_path / "source.csv"
    profiles = profiled(compile_cubin(KERNELS / "profiled.cu", "-lineinfo"), *options)
    measured = [each for profile in profiles for each in profile["instructions"] if each["measured"]]

    assert sum(bool(each["counts"]["wavefronts"]) for each in measured) == 150
    for each in measured:
        ours, theirs = each["counts"], each["measured"]["counts"]
        assert all(ours[key] == theirs[key] for key in ("warps", "lanes", "enabled")), each
        agrees = operator.le if ".BYPASS" in each["text"] else operator.eq  # only a lower bound is known
        assert all(map(agrees, traffic(ours), traffic(theirs))), each

"""Wavefronts and sectors: by hand for profiled.cu, and by brute force for random addresses."""

import random
from collections import defaultdict

import numpy as np
import pytest

from sass2mlir.profile.transactions import ABSENT, sectors, wavefronts
from tools.toolchain import compile_cubin


def costs(profile, kind):
    """Of the accesses outside the loop that fills the tile."""
    traffic = (each["counts"][kind] for each in profile["instructions"])
    return [(each["actual"], each["ideal"]) for each in traffic if each and each["requests"] != 32]


@pytest.mark.parametrize(
    ("kernel", "actual", "ideal"),
    [
        ("words", [1, 2, 32, 1, 1, 4, 5, 1, 16, 4, 1], [1] * 11),
        ("matrices", [4, 4, 32, 4, 8, 4, 16], [4, 4, 4, 4, 4, 1, 2]),
        ("atomics", [1, 32, 1, 32, 4], [1] * 5),
        ("copies", [4, 32, 8, 1], [4, 4, 1, 1]),
    ],
)
def test_wavefronts_of_known_patterns(launched, kernel, actual, ideal):
    assert sorted(costs(launched(kernel), "wavefronts")) == sorted(zip(actual, ideal, strict=True))


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("load64", "2/2 4/2 32/2 1/1 1/1 1/1 2/2 2/2 2/1 16/1 2/2 2/2 4/2 1/1 1/1 2/1 1/1 1/1"),
        ("load128", "4/4 8/4 32/4 2/2 2/2 2/2 4/4 4/4 4/2 16/2 3/3 2/2 16/4 1/1 2/2 4/2 2/2 1/1"),
        ("store64", "2/2 4/2 32/2 2/2 2/2 2/2 2/2 2/2 2/2 16/2 2/2 2/2 4/2 1/1 1/1 2/2 2/2 1/1"),
        ("store128", "4/4 8/4 32/4 4/4 4/4 4/4 4/4 4/4 4/4 16/4 4/4 4/4 16/4 1/1 2/2 4/4 4/4 1/1"),
    ],
)
def test_wide_accesses_are_served_in_phases(launched, kernel, expected):
    assert [
        f"{actual}/{ideal}" for actual, ideal in costs(launched(kernel), "wavefronts")
    ] == expected.split()


def test_sectors_of_known_strides(launched):
    each_warp = [(4, 4), (5, 4), (8, 4), (32, 4), (1, 1), (16, 16), (4, 4)]
    assert costs(launched("strides"), "sectors") == [(8 * actual, 8 * ideal) for actual, ideal in each_warp]


def test_a_generic_access_is_counted_in_the_space_of_each_lane(profiled, launch_file):
    cubin = compile_cubin(
        """__device__ __noinline__ int get(int *p) { return *p; }
        extern "C" __global__ void k(int *p) {
          __shared__ int s[1024];
          int t = threadIdx.x;
          s[t] = t;
          __syncthreads();
          p[t] = get((t < 5 ? s : p) + t * 32);
        }"""
    )
    buffer = {"name": "p", "buffer": "i32", "count": 1024, "fill": "zero"}
    launch = {"kernel": "k", "grid": [1, 1, 1], "block": [32, 1, 1], "args": [buffer]}
    (profile,) = profiled(cubin, "--launch", launch_file(launch))
    (load,) = (each["counts"] for each in profile["instructions"] if each["text"].startswith("LD."))
    assert (load["wavefronts"]["actual"], load["sectors"]["actual"]) == (5, 27)


def random_warps(size, seed):
    chance = random.Random(seed)
    for _ in range(150):
        stride, mask = chance.choice((1, 2, 8, 32)) * size, chance.choice((31, 30, 29, 28, 15))
        places, idle = [chance.randrange(40) * stride for _ in range(32)], chance.choice((0, 0, 0.3, 0.9))
        yield [places[lane & mask] if lane == 0 or chance.random() >= idle else ABSENT for lane in range(32)]


def turns(addresses, size):
    """Byte by byte."""
    banks = defaultdict(set)
    for byte in (address + at for address in addresses if address != ABSENT for at in range(size)):
        banks[byte // 4 % 32].add(byte // 4)
    return max(map(len, banks.values()), default=0)


def is_paired(lanes):
    return any(
        all(each == lanes[n ^ by] or ABSENT in (each, lanes[n ^ by]) for n, each in enumerate(lanes))
        for by in (1, 2)
    )


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("pairs", [False, True])
def test_wavefronts_of_random_addresses(size, pairs):
    warps, phases = list(random_warps(size, size)), []
    most = min(32, 256 // size)
    for group in (warp[first : first + most] for warp in warps for first in range(0, 32, most)):
        lanes = most if pairs and is_paired(group) else min(32, 128 // size)
        phases += [turns(group[first : first + lanes], size) for first in range(0, most, lanes)]
    found = wavefronts(np.array(warps), size, pairs=pairs)
    assert (found.requests, found.actual, found.ideal) == (len(warps), sum(phases), sum(map(bool, phases)))


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16])
def test_sectors_of_random_addresses(size):
    warps = list(random_warps(size, size))
    touched = [{a + at for a in warp if a != ABSENT for at in range(size)} for warp in warps]
    found = sectors(np.array(warps), size)
    assert found.actual == sum(len({byte // 32 for byte in each}) for each in touched)
    assert found.ideal == sum((len(each) + 31) // 32 for each in touched)

"""Recovered launches, beside those that the same program makes when it runs."""

import functools
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from sass2mlir.binary.containers.container import open_container
from sass2mlir.host.recover import recover_launches
from tests.support.hosts import needs_host_compiler
from tools.toolchain import compile_host

pytestmark = needs_host_compiler

SITES, RECORDER = (Path(__file__).with_name(name) for name in ("sites.cu", "recorder.cu"))
BUILDS = {
    "optimized": ("-O2",),
    "unoptimized and stripped": ("-Xlinker=-s",),
    "AVX2 and stripped": ("-O3", "-Xcompiler=-march=haswell", "-Xlinker=-s"),
    "at a fixed address": ("-O2", "-Xcompiler=-fno-pie,-no-pie"),
    "library": ("-O2", "-shared", "-Xcompiler=-fPIC"),
    "device-linked": ("-O2", "-rdc=true"),
}
VARYING = {"varying", "doubling", "global", "scribbled", "scanned", "partly", "indexed"}
ESCAPING = {"listed", "remembered"}


@functools.cache
def truth():
    """The block and the shared memory of each kernel's launches, with one to six arguments."""
    wraps = (f"-Xlinker=--wrap={name}" for name in re.findall(r"__wrap_(\w+)", RECORDER.read_text()))
    program, made = compile_host(SITES.read_text() + RECORDER.read_text(), *wraps), defaultdict(set)
    for count in range(6):
        text = subprocess.run([program, *"x" * count], capture_output=True, text=True, check=True).stdout
        for name, *numbers in re.findall(r"launch (\w+) (\d+) (\d+) (\d+) (\d+)", text):
            made[name].add((tuple(map(int, numbers[:3])), int(numbers[3])))
    return made


def recovered(*options):
    return {each.name: each for each in recover_launches(compile_host(SITES, *options).read_bytes()).kernels}


@pytest.mark.parametrize("build", BUILDS)
def test_constant_sizes_are_the_real_ones_and_the_rest_is_unknown(build):
    kernels = recovered(*BUILDS[build])
    assert kernels.keys() == truth().keys() | {"never"}
    assert {name for name, kernel in kernels.items() if kernel.doubt} == VARYING | ESCAPING
    assert {name for name, kernel in kernels.items() if kernel.gaps} == ESCAPING
    for name, kernel in kernels.items():
        sizes = {(site.block, site.dynamic_shared) for site in kernel.sites}
        if name == "varying_shared":
            assert sizes == {((128, 1, 1), None)}
        elif kernel.doubt:
            assert {each for each in sizes if each[0]} <= truth()[name]
        else:
            assert sizes == truth().get(name, set())
    assert [(site.grid, site.cluster) for site in kernels["clustered"].sites] == [((4, 1, 1), (2, 1, 1))]
    assert [(site.grid, site.cluster) for site in kernels["literal"].sites] == [(None, (1, 1, 1))]


def test_other_files_may_launch_the_kernels_of_an_object():
    kernels = recovered("-O2", "-c")
    assert kernels["twice"].blocks == ((128, 1, 1), (384, 1, 1))
    assert all("exported" in " ".join(map(str, kernel.gaps)) for kernel in kernels.values())


def test_a_kernel_goes_with_the_fatbin_that_registers_it():
    program = compile_host(SITES, "-O2")
    launches = recover_launches(program.read_bytes())
    (member,) = (each for each in open_container(program).hopper_cubins if each.parse().functions)
    assert launches.of("literal", member.fatbin_offset).doubt is None
    assert "no registration" in launches.of("literal", member.fatbin_offset + 8).doubt


@pytest.mark.parametrize("data", [b"", b"text", b"\x7fELF" + bytes(100)])
def test_what_is_no_program_has_an_obstacle(data):
    assert recover_launches(data).of("k", 0).doubt


def test_damage_never_raises():
    data, generator = compile_host(SITES, "-O2", "-c").read_bytes(), random.Random(0)
    outcomes = set()
    for _ in range(25):
        damaged = bytearray(data)
        for _ in range(8):
            damaged[generator.randrange(len(data))] = generator.randrange(256)
        outcomes.add(recover_launches(bytes(damaged)).obstacle is None)
    assert outcomes == {True, False}

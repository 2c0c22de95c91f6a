"""Rewritten containers, as cuobjdump, the linker and the loader see them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import sass2mlir as api
from sass2mlir.binary.containers.container import open_container
from tests.containers.built import APP, FORMATS, GROWING, SPY, app, extracted
from tests.support.hosts import needs_host_compiler
from tools.toolchain import compile_host, output_of

pytestmark = needs_host_compiler

LINKED = {
    "executable": ("executable", "none"),
    "fixed address": ("executable", "none", "-Xcompiler=-fno-pie,-no-pie"),
    "stripped": ("executable", "zstd", "-Xlinker=-s"),
    "packed relocations": ("executable", "none", "-Xlinker=-z,pack-relative-relocs"),
    "library": ("shared library", "none"),
    "collected": ("shared library", "zstd", "-Xcompiler=-fdata-sections", "-Xlinker=--gc-sections"),
    "library with LZ4": ("shared library", "lz4"),
}


def rewritten(source, output, passes=GROWING):
    result = api.rewrite(source, output, passes=passes)
    assert {kernel.status for kernel in result.kernels} == {"rewritten"}, result
    return output


def expected_cubins(source, passes=GROWING):
    """Each of cuobjdump's Hopper cubins, rewritten on its own."""
    hopper = [member.is_hopper_cubin for member in open_container(source).members if member.kind == "cubin"]
    pairs = zip(extracted(source), hopper, strict=True)
    return trimmed(api.rewrite(cubin, passes=passes).image if is_ours else cubin for cubin, is_ours in pairs)


def trimmed(cubins):
    """Without padding, and without the empty cubins that the device link adds."""
    return [cubin.rstrip(b"\0") for cubin in cubins if b"digest" in cubin]


def registered(program, folder):
    """The cubins that a program built with SPY hands to the CUDA runtime when it runs."""
    (file := folder / "registered.fatbin").unlink(missing_ok=True)
    is_library = open_container(program).format == "shared library"
    command = (
        [sys.executable, "-c", f"import ctypes; ctypes.CDLL('{program}').run()"] if is_library else [program]
    )
    variables = os.environ | {"REGISTERED": str(file), "CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.run(command, env=variables, capture_output=True, text=True).stdout.startswith(
        "cudaError"
    )
    return trimmed(extracted(file))


@pytest.mark.parametrize("format", FORMATS)
def test_no_edit_gives_the_same_file(sass2mlir, tmp_path, format):
    assert sass2mlir("rewrite", app(format), "-o", tmp_path / "out", "--passes", "reencode").status == 0
    assert (tmp_path / "out").read_bytes() == app(format).read_bytes()


@pytest.mark.parametrize("passes", [GROWING, "rename"])
@pytest.mark.parametrize(
    "kind", [*((each, "none") for each in FORMATS), ("fatbin", "lz4"), ("fatbin", "zstd")], ids=str
)
def test_hopper_cubins_change_and_the_rest_passes_through(tmp_path, kind, passes):
    output = rewritten(source := app(*kind), tmp_path / "out", passes)
    assert trimmed(extracted(output)) == expected_cubins(source, passes) != trimmed(extracted(source))
    assert extracted(output, "ptx") == extracted(source, "ptx") != []


@pytest.mark.parametrize("kind", LINKED)
def test_a_program_that_grew_registers_its_new_cubins(tmp_path, kind):
    source = app(*LINKED[kind], *SPY)
    output = rewritten(source, tmp_path / "out")
    assert registered(output, tmp_path) == expected_cubins(source)
    assert not subprocess.run(["readelf", "-aW", output], capture_output=True).stderr


def test_members_keep_their_labels_when_one_section_moves_past_another(tmp_path):
    output = rewritten(source := compile_host(APP, "-rdc=true"), tmp_path / "out")
    old, new = (open_container(path).members for path in (source, output))
    assert [(each.label, each.section) for each in old] == [(each.label, each.section) for each in new]
    assert sorted(new, key=lambda each: each.offset) != list(new)
    linked = [each.read() for each in new if each.kind == "cubin" and each.section == ".nv_fatbin"]
    assert trimmed(extracted(output)) == trimmed(linked) != trimmed(extracted(source))


def test_it_can_grow_again_and_be_stripped(tmp_path):
    once = rewritten(app("executable", "none", *SPY), tmp_path / "once")
    twice = rewritten(shutil.copy(once, tmp_path / "twice"), tmp_path / "twice")
    output_of("strip", twice)
    assert registered(twice, tmp_path) == expected_cubins(once)


@pytest.mark.parametrize("format", ["object", "static library"])
def test_an_object_that_grew_still_links(tmp_path, format):
    source = app(format, "none", "-DSPY")
    output = rewritten(source, tmp_path / ("out.o" if format == "object" else "out.a"))
    linked = compile_host(f"// {output.stat().st_mtime_ns}", str(output), *SPY[1:])
    assert registered(linked, tmp_path) == expected_cubins(source)


def test_what_cannot_grow_is_refused_by_name_and_the_output_still_works(sass2mlir, tmp_path):
    cubin = compile_host(APP, "-cubin")
    (tmp_path / "data.s").write_text(f'.section .rodata\n.incbin "{cubin}"\n')
    output_of("g++", "-shared", "-Wl,-z,noexecstack", "data.s", "-o", "data.so", cwd=tmp_path)
    files = (tmp_path / "data.so", "-o", tmp_path / "out", "--report", tmp_path / "report")
    result = sass2mlir("rewrite", *files, "--passes", GROWING)
    assert result.status == 0 and "plain data of the host, and cannot grow" in result.out
    assert {each["status"] for each in json.loads(files[-1].read_text())["kernels"]} == {"refused"}
    assert (tmp_path / "out").read_bytes() == files[0].read_bytes()
    (tmp_path / "out").unlink()
    assert sass2mlir("rewrite", *files, "--passes", GROWING, "--strict").status == 3
    assert not (tmp_path / "out").exists()


def test_a_fatbin_that_cannot_move_is_compressed_into_its_place(tmp_path):
    source = shutil.copy(app("executable", "none", *SPY), tmp_path / "signed")
    with source.open("ab") as file:
        file.write(b"a signature, which may hold offsets of the file")
    output = rewritten(source, tmp_path / "out")
    assert output.stat().st_size == source.stat().st_size
    assert registered(output, tmp_path) == expected_cubins(source)

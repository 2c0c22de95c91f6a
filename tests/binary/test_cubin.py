import dataclasses
import io
import pickle
import re
import struct

import pytest
from elftools.elf.elffile import ELFFile

from sass2mlir.binary import attributes
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.binary.elf import FILE_HEADER, SECTION_HEADER, SYMBOL, SYMTAB, SYMTAB_SHNDX, FileHeader
from sass2mlir.binary.writer import Writer
from tools.corpus import cubins
from tools.toolchain import CUOBJDUMP, KERNELS, compile_cubin, output_of

BUILDS = [(abi, options) for abi in (7, 8) for options in ((), ("-lineinfo",), ("-rdc=true",))]


def control_flow(abi=8, options=()):
    return compile_cubin(KERNELS / "control_flow.cu", *options, abi=abi)


def grown(function, words):
    """The function with a longer tail, and nothing else changed."""
    return dataclasses.replace(function, text=function.text + function.text[-16:] * words)


@pytest.mark.parametrize(("abi", "options"), BUILDS)
def test_functions_are_what_pyelftools_reads(abi, options):
    cubin = read_cubin(control_flow(abi, options))
    elf = ELFFile(io.BytesIO(cubin.data))
    sections = {section.name: section for section in elf.iter_sections()}
    symbols = list(sections[".symtab"].iter_symbols())
    assert cubin.abi == abi
    assert [f".text.{f.name}" for f in cubin.functions] == [n for n in sections if n.startswith(".text.")]
    for function in cubin.functions:
        assert function.text == sections[f".text.{function.name}"].data()
        assert function.is_entry == function.name.startswith("k_")
        assert list(function.symbols) == [
            (symbol.name, symbol["st_value"], symbol["st_size"])
            for symbol in symbols
            if symbol["st_shndx"] == function.section and symbol["st_info"]["type"] == "STT_FUNC"
        ]
        table = sections.get(f".rela.text.{function.name}")
        assert list(function.relocations) == [
            (entry["r_offset"], entry["r_info_type"], symbols[entry["r_info_sym"]].name, entry["r_addend"])
            for entry in (table.iter_relocations() if table else ())
        ]
        assert len(function.frames) == len(function.symbols)
        assert len(function.lines) == 2 * ("-lineinfo" in options)
        assert pickle.loads(pickle.dumps(function)) == function


@pytest.mark.parametrize("abi", [7, 8])
def test_register_counts_are_cuobjdumps(abi):
    usage = output_of(CUOBJDUMP, "-res-usage", control_flow(abi))
    counts = {name: int(count) for name, count in re.findall(r"Function (\w+):\s+REG:(\d+)", usage)}
    assert {f.name: f.register_count for f in read_cubin(control_flow(abi)).functions} == counts


def test_typed_attributes():
    source = """
        struct Big { char bytes[5000]; };
        extern "C" __global__ void __launch_bounds__(96) a(char c, double* p, short s) { *p = c + s; }
        extern "C" __global__ void __cluster_dims__(2, 3, 1) __maxnreg__(40) b(int* p, Big big) {
            *p = big.bytes[*p];
        }"""
    a, b = sorted(read_cubin(compile_cubin(source)).functions, key=lambda function: function.name)
    assert attributes.parameters(a) == ((0, 1), (8, 8), (16, 2))
    assert attributes.parameters(b) == ((0, 8), (8, 5000))
    assert (attributes.max_threads(a), attributes.max_threads(b)) == ((96, 1, 1), None)
    assert (attributes.required_cluster(a), attributes.required_cluster(b)) == (None, (2, 3, 1))
    assert attributes.max_registers(b) == 40
    assert attributes.pinned_offsets(a) == set(attributes.exits(a)) != set()


def test_writing_every_function_again_gives_the_same_file():
    paths = [control_flow(*build) for build in BUILDS] + cubins("nvjpeg") + cubins("nvjpeg-cu12")
    parsed = [read_cubin(path) for path in paths]
    assert any(not cubin.functions for cubin in parsed)
    for cubin in parsed:
        assert cubin.assemble(()) == cubin.assemble(cubin.functions) == cubin.data
        writer = Writer(cubin._survey)  # past the shortcut for unchanged functions
        for function in cubin.functions:
            writer.put(function)
        assert writer.finish() == cubin.data


def mapping(elf):
    """The sections in each segment, and how far its ends are from theirs."""
    filled = [s for s in elf.iter_sections() if s["sh_size"] and s["sh_type"] != "SHT_NOBITS"]
    for segment in elf.iter_segments():
        start, end = segment["p_offset"], segment["p_offset"] + segment["p_filesz"]
        inside = [s for s in filled if start <= s["sh_offset"] < end]
        slack = inside and (
            inside[0]["sh_offset"] - start,
            end - inside[-1]["sh_offset"] - inside[-1]["sh_size"],
        )
        yield (
            [s.name for s in inside],
            slack,
            segment["p_memsz"] - segment["p_filesz"],
            start == elf["e_phoff"],
        )


@pytest.mark.parametrize(("abi", "options"), BUILDS)
def test_sections_and_segments_follow_a_change_of_size(abi, options):
    cubin = read_cubin(control_flow(abi, options))
    changed = [
        dataclasses.replace(
            grown(function, 8 * number), register_count=99, attributes=function.attributes[1:]
        )
        for number, function in enumerate(cubin.functions)
    ]
    data = cubin.assemble(changed[::2])
    expected = [pair[number % 2] for number, pair in enumerate(zip(changed, cubin.functions, strict=True))]
    assert list(Cubin.parse(data).functions) == expected
    before, after = ELFFile(io.BytesIO(cubin.data)), ELFFile(io.BytesIO(data))
    assert list(mapping(after)) == list(mapping(before))
    for old, new in zip(before.iter_sections(), after.iter_sections(), strict=True):
        assert new["sh_offset"] % (new["sh_addralign"] or 1) == 0
        assert old.name.startswith((".text.", ".nv.info")) or old.data() == new.data()


def many_kernels(count):
    """A cubin with extended section numbering, as the ELF standard lays it out."""
    small = read_cubin(compile_cubin('extern "C" __global__ void k() {}'))
    strings = b"\0" + b"".join(b".text.k%05d\0" % number for number in range(count))
    empty = 0xFF00  # unnamed sections, which push the kernels' indices past a symbol's 16 bits
    text = small.functions[0].text
    symbols = bytes(SYMBOL.size) + b"".join(
        SYMBOL.pack(7 + 13 * number, 0x12, 0x10, 0xFFFF, 0, len(text)) for number in range(count)
    )
    homes = attributes.pack_words([0, *range(4 + empty, 4 + empty + count)])
    parts = [(0, 3, 0, 0, strings), (0, SYMTAB, 1, 0, symbols), (0, SYMTAB_SHNDX, 2, 0, homes)]
    parts += [(0, 1, 0, 0, b"")] * empty
    parts += [(1 + 13 * number, 1, 2, 8 << 24 | number + 1, text) for number in range(count)]
    body = bytearray(FILE_HEADER.size)
    headers = [SECTION_HEADER.pack(0, 0, 0, 0, 0, len(parts) + 1, 1, 0, 0, 0)]
    for name, type, link, info, data in parts:
        body += bytes(-len(body) % 128)
        headers.append(SECTION_HEADER.pack(name, type, 0, 0, len(body), len(data), link, info, 128, 0))
        body += data
    header = FileHeader(*FILE_HEADER.unpack_from(small.data))._replace(
        sections_at=len(body), segments_at=0, segment_count=0, section_count=0, names_section=0xFFFF
    )
    FILE_HEADER.pack_into(body, 0, *header)
    return bytes(body) + b"".join(headers)


def test_thousands_of_kernels_with_extended_numbering():
    cubin = Cubin.parse(many_kernels(3000))
    assert [(f.name, f.register_count) for f in cubin.functions] == [(f"k{n:05}", 8) for n in range(3000)]
    changed = tuple(dataclasses.replace(grown(f, 8), register_count=16) for f in cubin.functions)
    data = cubin.assemble(changed)
    assert Cubin.parse(data).functions == changed
    assert struct.unpack_from("<H", data, 60) == (0,)

import dataclasses
import io
import random

import pytest
from elftools.elf.elffile import ELFFile

from sass2mlir.binary import leb128
from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.dwarf import has_only_relocated_addresses
from sass2mlir.binary.frames import frame_rows, with_rows
from sass2mlir.binary.function import Frame, LineFormat, LineSequence
from sass2mlir.binary.lines import Row, Scope, read_lines, write_lines
from sass2mlir.errors import RefusalError
from tools.toolchain import compile_cubin

NEWER_FORMAT = LineFormat(scale=1, is_statement=True, line_base=-5, line_range=14, opcode_base=13)


def sequence(program):
    return LineSequence(".debug_line", 0, NEWER_FORMAT, bytes.fromhex(program))


def random_rows(chance, count):
    offsets = sorted(16 * chance.randrange(count * 2) for _ in range(count))
    scopes = [Scope(chance.random() < 0.8, 1, chance.randrange(200)) for _ in range(3)]
    return [Row(offset, chance.choice((7, 8, 9, 300)), chance.choice(scopes)) for offset in offsets]


def test_variable_length_integers():
    assert leb128.unsigned(624485) == b"\xe5\x8e\x26" and leb128.signed(-123456) == b"\xc0\xbb\x78"
    for value in (0, 63, 64, 127, 128, 1 << 40):
        assert leb128.read_unsigned(leb128.unsigned(value), 0)[0] == value
        assert [leb128.read_signed(leb128.signed(v), 0)[0] for v in (value, -value)] == [value, -value]


def test_pyelftools_reads_the_rows_that_were_written():
    source = "".join(f'extern "C" __global__ void k{number}(int* p) {{ *p = 1; }}\n' for number in range(3))
    cubin, chance = read_cubin(compile_cubin(source, "-lineinfo")), random.Random(0)
    changed, written = [], []
    for function in cubin.functions:
        written.append(rows := random_rows(chance, 100))
        lines = tuple(write_lines(s, rows, 4096) if s.section == ".debug_line" else s for s in function.lines)
        changed.append(dataclasses.replace(function, lines=lines))
    dwarf = ELFFile(io.BytesIO(cubin.assemble(changed))).get_dwarf_info(relocate_dwarf_sections=False)
    found = [[]]
    for entry in dwarf._parse_line_program_at_offset(0, dwarf.structs).get_entries():
        if state := entry.state:
            row = Row(state.address, state.line, Scope(bool(state.is_stmt), state.file, state.column))
            found.append([]) if state.end_sequence else found[-1].append(row)
    assert sorted(found[:-1]) == sorted(written)


def test_flags_and_inlining_survive():
    # Line 22; the prologue ends at line 6; then line 7, inlined from the second row; then the end.
    read = read_lines(sequence("0315 01 0a 0370 0220 01 0003900205 f3 0210 000101"))
    plain = Scope(True)
    rows = [Row(0, 22, plain), Row(32, 6, plain, b"\x0a"), Row(48, 7, plain._replace(caller=2, function=5))]
    assert read == (rows, 64) == read_lines(write_lines(sequence(""), *read))


@pytest.mark.parametrize("program", ["01", "01 000101 01", "0002 9901 01 000101", "0003900700 01 000101"])
def test_line_programs_that_are_not_understood(program):
    with pytest.raises(RefusalError, match="not understood"):
        read_lines(sequence(program))


def test_every_width_of_advance():
    frame = Frame(16, 256, 4, bytes.fromhex("44 0c0100 0204 8102 030400 1601021122 04fcffff3f 00"))
    assert frame_rows(frame) == [32, 48, 64, 48]
    assert frame_rows(with_rows(frame, [48, 512, 4096, 4080])) == [48, 512, 4096, 4080]
    with pytest.raises(RefusalError, match="no longer fits"):
        with_rows(frame, [512, 512, 512, 512])
    with pytest.raises(RefusalError, match="not understood"):
        frame_rows(frame._replace(program=b"\x01" + bytes(8)))


def test_debug_information_that_names_code_by_a_distance_is_noticed():
    assert has_only_relocated_addresses(bytes.fromhex("012e00 1101 1201 0000 00"))
    assert not has_only_relocated_addresses(bytes.fromhex("012e00 1101 1206 0000 00"))

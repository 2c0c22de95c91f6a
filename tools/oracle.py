"""nvdisasm as an oracle: the text of raw words, and the registers that a cubin's instructions touch."""

import io
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from tools.toolchain import NVDISASM, compile_cubin

_BATCH = 200_000
_PLR_BATCH = 20_000
_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/ +([^;\n]*?) ?;")
_MARK = re.compile(r"[v^x]")
_FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}


class Printed(NamedTuple):
    offset: int  # branch targets in the text are absolute, so they depend on it
    text: str


class Touched(NamedTuple):
    offset: int
    reads: frozenset[str]
    writes: frozenset[str]


def disassemble(words: Sequence[int]) -> list[Printed | None]:
    """Each word's raw-mode text, or None where nvdisasm calls it illegal."""
    printed: list[Printed | None] = [None] * len(words)
    for start in range(0, len(words), _BATCH):
        remaining = list(range(start, min(start + _BATCH, len(words))))
        while remaining:
            result = _run_raw(words[index] for index in remaining)
            if result.returncode == 0:
                for offset, text in _LINE.findall(result.stdout):
                    printed[remaining[int(offset, 16) // 16]] = Printed(int(offset, 16), text)
                break
            # One illegal word fails the batch, but the message lists them all.
            illegal = {int(at, 16) // 16 for at in re.findall(r"at address 0x([0-9a-f]+)", result.stderr)}
            if not illegal:
                raise RuntimeError(result.stderr)
            remaining = [index for place, index in enumerate(remaining) if place not in illegal]
    return printed


def _run_raw(words: Iterable[int]) -> "subprocess.CompletedProcess[str]":
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"".join(word.to_bytes(16, "little") for word in words))
        file.flush()
        return subprocess.run(
            [NVDISASM, "-b", "SM90a", file.name], capture_output=True, text=True, check=False
        )


def life_ranges(cubin: Path, nvdisasm: Path = NVDISASM) -> Iterator[tuple[str, Touched]]:
    """What `-plr` says that each instruction reads and writes, with the name of its function."""
    command = [str(nvdisasm), "-c", "-plr", "-lrm", "narrow", str(cubin)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        function, header = "", [""]
        columns: dict[int, str] = {}
        for line in process.stdout:
            code, _, table = line.partition("// |")
            if line.startswith("\t.section\t.text."):
                function, header, columns = line.partition(".text.")[2].partition(",")[0], [], {}
            elif table and not columns:
                header.append(table)
                columns = _columns(header) if "#" in table else {}
            elif table and (start := code.find("/*")) >= 0:
                marks = [(match[0], columns[match.start()]) for match in _MARK.finditer(table)]
                reads = frozenset(name for mark, name in marks if mark != "^")
                writes = frozenset(name for mark, name in marks if mark != "v")
                yield function, Touched(int(code[start + 2 : code.index("*/")], 16), reads, writes)
    if process.returncode:
        raise RuntimeError(f"nvdisasm -plr failed on {cubin}")


def _columns(header: list[str]) -> dict[int, str]:
    """The register in each column. Its number is written downwards, a digit to a row."""
    titles, *digits = header
    names = {}
    for title in re.finditer(r"[^|\n]+", titles):
        for column in range(*title.span()):
            if digits[-1][column].isdigit():
                number = int("".join(row[column] for row in digits))
                names[column] = f"{_FILES[title[0].strip()]}{number}"
    return names


def touched_by(words: Sequence[int]) -> list[Touched | None]:
    """What `-plr` says of each raw word that is legal and no jump. It reads cubins only, so we forge one."""
    legal = [index for index, printed in enumerate(disassemble(words)) if printed]
    touched: list[Touched | None] = [None] * len(words)
    for start in range(0, len(legal), _PLR_BATCH):
        batch = legal[start : start + _PLR_BATCH]
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(_cubin_holding(b"".join(words[index].to_bytes(16, "little") for index in batch)))
            file.flush()
            for index, (_, row) in zip(batch, list(life_ranges(Path(file.name)))[: len(batch)], strict=True):
                touched[index] = row
    return touched


def _cubin_holding(text: bytes) -> bytes:
    """An empty kernel's cubin, with `text` put before its EXIT."""
    image = bytearray(compile_cubin('extern "C" __global__ void k() {}').read_bytes())
    elf = ELFFile(io.BytesIO(image))
    section, symbols = elf.get_section_index(".text.k"), elf.get_section_by_name(".symtab")
    assert section is not None and isinstance(symbols, SymbolTableSection)
    empty, attributes = (
        elf.get_section(section).data(),
        elf.get_section(elf.get_section_index(".nv.info.k") or 0),
    )
    exits = image.index(b"\x04\x1c\x04\x00", attributes["sh_offset"]) + 4
    struct.pack_into("<I", image, exits, len(text))
    text += empty[16:32]
    image += bytes(-len(image) % 128)
    struct.pack_into("<QQ", image, elf["e_shoff"] + 64 * section + 24, len(image), len(text))
    symbol = [symbol.name for symbol in symbols.iter_symbols()].index("k")
    struct.pack_into("<Q", image, symbols["sh_offset"] + 24 * symbol + 16, len(text))
    return bytes(image) + text

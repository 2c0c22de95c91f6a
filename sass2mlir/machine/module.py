"""A cubin as the driver would load it: its code at addresses, its data beside the buffers, all linked."""

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sass2mlir.binary.data import ModuleData
from sass2mlir.binary.function import Function, Relocation
from sass2mlir.isa import codec
from sass2mlir.isa.control import control_of
from sass2mlir.isa.operation import WORD_BYTES, EncodingError, Kind, Operation
from sass2mlir.launch.model import Buffer
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.site import Site
from sass2mlir.machine.spaces import GlobalMemory

BANK_BYTES = 1 << 16
BANK_ZERO, GRID_WORKSPACE, HEAP = "constant bank 0", "the grid's barrier", "the heap"
_DRIVER_REGIONS = {BANK_ZERO: BANK_BYTES, GRID_WORKSPACE: 64}
_HEAP_BYTES = 8 << 20  # the driver's default

# Each function has 4 GiB of addresses. After the cubin's own come those that it only names, such as vprintf.
_CODE_START, _FUNCTION_SHIFT = 0x7E00 << 32, 32

# The types of relocation: an address in data; its halves, or all of it, in an instruction; a place in a bank.
_POINTERS = (2, 4, 102)
_LOW_HALVES, _HIGH_HALVES, _CALLEE = (56, 112), (57, 113), 75
_BANK_OFFSETS = (59, 66)
_FUNCTION_TABLE_OFFSET = 114  # zero, since a function's pointer is simply its address here


class Module:
    def __init__(
        self, functions: Sequence[Function], data: ModuleData, buffers: Iterable[Buffer] = ()
    ) -> None:
        self.functions, self.data = functions, data
        self._externals: list[str] = []
        self._patches = functools.cache(self._patches_of)
        tables = (*(f.relocations for f in functions), *(s.relocations for s in data.sections.values()))
        allocates = any(relocation.symbol == "malloc" for table in tables for relocation in table)
        # The buffers come first, so that they have the same addresses under every cubin.
        self.memory = GlobalMemory(
            {region_of(buffer): buffer.size for buffer in buffers}
            | _DRIVER_REGIONS
            | {name: section.size for name, section in data.sections.items()}
            | ({HEAP: _HEAP_BYTES} if allocates else {})
        )
        self.heap_used = 0
        self.listeners: list[Callable[[bytes], object]] = []  # to printf
        self._load_data()

    def address_of(self, symbol: str) -> int:
        section, offset = self.data.symbols.get(symbol, ("", 0))
        if section in self.data.sections:
            return self.memory.regions[section].address + offset
        for number, function in enumerate(self.functions):
            if (origin := function.origin_of(symbol)) is not None:
                return _start_of(number) + origin
        if symbol not in self._externals:
            self._externals.append(symbol)
        return _start_of(len(self.functions) + self._externals.index(symbol))

    def entry_of(self, function: Function) -> int:
        return _start_of(next(number for number, each in enumerate(self.functions) if each is function))

    def external_at(self, address: int) -> str | None:
        number, offset = divmod(address - _start_of(len(self.functions)), 1 << _FUNCTION_SHIFT)
        return self._externals[number] if 0 <= number < len(self._externals) and not offset else None

    def require_instruction(self, address: int, thread: int | None = None) -> tuple[Function, int]:
        """Its function and offset."""
        number, offset = divmod(address - _CODE_START, 1 << _FUNCTION_SHIFT)
        size = len(self.functions[number].text) if 0 <= number < len(self.functions) else 0
        if offset % WORD_BYTES or offset >= size:
            raise FaultError(
                f"control passes to {address % (1 << 64):#x}, where there is no instruction", thread
            )
        return self.functions[number], offset

    def site_at(self, address: int) -> Site:
        function, offset = self.require_instruction(address)
        word = int.from_bytes(function.text[offset : offset + WORD_BYTES], "little")
        return Site(function, offset, address, codec.decode(word), control_of(word))

    def linked(self, site: Site) -> Site:
        relocation = self._patches((site.address - _CODE_START) >> _FUNCTION_SHIFT).get(site.offset)
        try:
            return site._replace(operation=self._patched(site.operation, relocation)) if relocation else site
        except EncodingError:
            raise NoMeaningError("a relocation of this instruction") from None

    def _patches_of(self, number: int) -> dict[int, Relocation]:
        return {relocation.offset: relocation for relocation in self.functions[number].relocations}

    def _patched(self, operation: Operation, relocation: Relocation) -> Operation:
        _, kind, symbol, addend = relocation
        if kind == _FUNCTION_TABLE_OFFSET:
            return operation
        if kind in _BANK_OFFSETS and symbol in self.data.symbols:
            value = self.data.symbols[symbol].offset + addend
        elif kind in (*_LOW_HALVES, *_HIGH_HALVES, _CALLEE):
            address = self.address_of(symbol) + addend
            value = address if kind == _CALLEE else address >> 32 * (kind in _HIGH_HALVES) & 0xFFFFFFFF
        else:
            raise NoMeaningError(f"a relocation of type {kind} against {symbol}")
        if not any(operand.kind is Kind.CONSTANT for operand in operation.operands):
            return codec.with_value(operation, value)
        operands = (o._replace(value=value) if o.kind is Kind.CONSTANT else o for o in operation.operands)
        return codec.rebuild(operation, operands=operands)

    def _load_data(self) -> None:
        for name, section in self.data.sections.items():
            contents = self.memory.contents(name)
            contents[: len(section.contents)] = np.frombuffer(section.contents, np.uint8)
            for offset, kind, symbol, addend in section.relocations:
                if kind not in _POINTERS or offset + 8 > section.size:
                    raise NoMeaningError(f"a relocation of type {kind} in {name}")
                pointer = (self.address_of(symbol) + addend) % (1 << 64)
                contents[offset : offset + 8] = np.frombuffer(pointer.to_bytes(8, "little"), np.uint8)


def region_of(buffer: Buffer) -> str:
    return f"the buffer {buffer.name!r}"


def _start_of(number: int) -> int:
    return _CODE_START + (number << _FUNCTION_SHIFT)

"""The registers that attributes name. Each is given by its number in its own file."""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import Entry, Id, name_of
from sass2mlir.binary.frames import GENERAL_REGISTERS, frame_registers
from sass2mlir.binary.function import Function

_WHOLE_WARP = 0xFFFFFFFF  # in place of a register, where the lane mask is known to be full
_UNIFORM_SHIFT = 16  # in the last word of an mbarrier's entry, above its kind and its stride
_GENERAL, _UNIFORM = range(256), range(64)
_URZ = _UNIFORM[-1]


class Mention(NamedTuple):
    """A tool that stops at `offset` expects to find a value in these two. Either may be a zero register."""

    id: int
    offset: int
    general: int
    uniform: int = _URZ


def mentions(function: Function) -> Iterator[Mention]:
    """Lane masks, the unaligned addresses of 16-bit atomics, and the addresses of mbarriers."""
    groups = attributes.entries(function, Id.COOP_GROUP_INSTR_OFFSETS)
    for (offset,), mask in zip(groups, attributes.group_masks(function), strict=False):
        if mask != _WHOLE_WARP:
            yield Mention(Id.COOP_GROUP_MASK_REGIDS, offset, mask - GENERAL_REGISTERS.start)
    for offset, address in attributes.entries(function, Id.ATOM16_EMUL_INSTR_REG_MAP):
        yield Mention(Id.ATOM16_EMUL_INSTR_REG_MAP, offset, address)
    for entry in attributes.entries(function, Id.MBARRIER_INSTR_OFFSETS):
        yield Mention(Id.MBARRIER_INSTR_OFFSETS, entry[0], *mbarrier_address(entry))


def mbarrier_address(entry: Entry) -> tuple[int, int]:
    """The general and the uniform register whose sum, with an immediate, is the mbarrier's address."""
    return entry[1], entry[3] >> _UNIFORM_SHIFT


def with_mbarrier_address(entry: Entry, general: int, uniform: int) -> Entry:
    offset, _, immediate, kind = entry
    return offset, general, immediate, kind % (1 << _UNIFORM_SHIFT) | uniform << _UNIFORM_SHIFT


def hidden_mention(function: Function) -> str | None:
    """Why the metadata may name registers that cannot be seen, if it may. Then none can be renamed."""
    if function.obstacles:
        return function.obstacles[0]
    for attribute in function.attributes:
        if attribute.id == Id.INSTR_REG_MAP or not attributes.is_understood(attribute):
            return f"{name_of(attribute.id)} is not understood"
    for id, _, general, uniform in mentions(function):
        if general not in _GENERAL or uniform not in _UNIFORM:
            return f"{name_of(id)} names a kind of register that is not understood"
    if any(frame_registers(frame) is None for frame in function.frames):
        return "the registers in .debug_frame are not understood"
    return None

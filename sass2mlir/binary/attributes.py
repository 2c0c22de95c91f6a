"""EIATTR records: their framing, what their payloads mean, and which of them name code positions."""

import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from sass2mlir.binary.function import Attribute, Function
from sass2mlir.errors import BadInputError

SIZED = 4  # the format that has a payload; formats 1 to 3 hold at most two bytes

Entry: TypeAlias = tuple[int, ...]  # the 32-bit words of one element of a payload


class Id(IntEnum):
    """The sized attributes that are understood and the small ones that are read, by cuobjdump's names."""

    MAX_THREADS = 0x05
    PARAM_CBANK = 0x0A
    EXTERNS = 0x0F
    REQNTID = 0x10
    FRAME_SIZE = 0x11
    MIN_STACK_SIZE = 0x12
    KPARAM_INFO = 0x17
    CBANK_PARAM_SIZE = 0x19
    MAXREG_COUNT = 0x1B
    EXIT_INSTR_OFFSETS = 0x1C
    S2RCTAID_INSTR_OFFSETS = 0x1D
    CRS_STACK_SIZE = 0x1E
    MAX_STACK_SIZE = 0x23
    LD_CACHEMOD_INSTR_OFFSETS = 0x25
    ATOM_SYS_INSTR_OFFSETS = 0x27
    COOP_GROUP_INSTR_OFFSETS = 0x28
    COOP_GROUP_MASK_REGIDS = 0x29
    ATOMF16_EMUL_INSTR_OFFSETS = 0x2D
    ATOM16_EMUL_INSTR_REG_MAP = 0x2E
    REGCOUNT = 0x2F
    INT_WARP_WIDE_INSTR_OFFSETS = 0x31
    SHARED_SCRATCH = 0x32
    INDIRECT_BRANCH_TARGETS = 0x34
    SW_WAR = 0x36
    CUDA_API_VERSION = 0x37
    MBARRIER_INSTR_OFFSETS = 0x39
    CTA_PER_CLUSTER = 0x3D
    MAX_CLUSTER_RANK = 0x3F
    INSTR_REG_MAP = 0x40
    RESERVED_SMEM_0_SIZE = 0x42
    UNUSED_LOAD_BYTE_OFFSET = 0x44
    KPARAM_INFO_V2 = 0x45
    SYSCALL_OFFSETS = 0x46
    SW_WAR_MEMBAR_SYS_INSTR_OFFSETS = 0x47
    NUM_BARRIERS = 0x4C
    ANNOTATIONS = 0x55
    STACK_CANARY_TRAP_OFFSETS = 0x57
    LOCAL_CTA_ASYNC_STORE_OFFSETS = 0x59
    CUDA_REQ = 0x5E
    MIN_PER_CTA_MEMORY_SIZE = 0x64
    IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS = 0x65
    LANGUAGE = 0x66


class _Shape(NamedTuple):
    words: int  # in one entry
    position: int = 0  # the word that holds the offset of an instruction


# nvdisasm prints a label for each of these words, and for no other word of the attributes above.
_POSITIONAL: dict[int, _Shape] = {
    Id.EXIT_INSTR_OFFSETS: _Shape(1),
    Id.S2RCTAID_INSTR_OFFSETS: _Shape(1),
    Id.LD_CACHEMOD_INSTR_OFFSETS: _Shape(1),
    Id.ATOM_SYS_INSTR_OFFSETS: _Shape(1),
    Id.COOP_GROUP_INSTR_OFFSETS: _Shape(1),
    Id.ATOMF16_EMUL_INSTR_OFFSETS: _Shape(1),
    Id.ATOM16_EMUL_INSTR_REG_MAP: _Shape(2),
    Id.INT_WARP_WIDE_INSTR_OFFSETS: _Shape(1),
    Id.INDIRECT_BRANCH_TARGETS: _Shape(3),  # offset, 0 and a count, then that many targets
    Id.MBARRIER_INSTR_OFFSETS: _Shape(4),
    Id.INSTR_REG_MAP: _Shape(3),
    Id.UNUSED_LOAD_BYTE_OFFSET: _Shape(2),
    Id.SYSCALL_OFFSETS: _Shape(1),
    Id.SW_WAR_MEMBAR_SYS_INSTR_OFFSETS: _Shape(1),
    Id.ANNOTATIONS: _Shape(2, position=1),
    Id.STACK_CANARY_TRAP_OFFSETS: _Shape(1),
    Id.LOCAL_CTA_ASYNC_STORE_OFFSETS: _Shape(1),
    Id.IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS: _Shape(1),
}
_PAYLOAD_BYTES: dict[int, int] = {
    Id.MAX_THREADS: 12,
    Id.REQNTID: 12,
    Id.CTA_PER_CLUSTER: 12,
    Id.KPARAM_INFO: 12,
    Id.KPARAM_INFO_V2: 12,
    Id.PARAM_CBANK: 8,
    Id.REGCOUNT: 8,
}
# These depend on their instruction's immediate or width, so no more than its registers may change.
DESCRIBING_OPERANDS = frozenset(
    (Id.ATOM16_EMUL_INSTR_REG_MAP, Id.MBARRIER_INSTR_OFFSETS, Id.INSTR_REG_MAP, Id.UNUSED_LOAD_BYTE_OFFSET)
)
MAX_PAYLOAD_BYTES = 0xFFFF
UNBOUNDED_STACK = 0xFFFFFFFF  # the MIN_STACK_SIZE of a kernel that recurses
_LAUNCH_DEMANDS = (Id.NUM_BARRIERS, 0x3E, Id.MAX_CLUSTER_RANK)  # the second is EXPLICIT_CLUSTER
_KNOWN = frozenset(Id)
_SPILL_OR_REFILL = 1  # the one kind of annotation that is known to be a bare offset
_HEADER = struct.Struct("<BBH")


class Parameter(NamedTuple):
    offset: int  # from the first parameter
    size: int


def parse_attributes(data: bytes, section: str) -> tuple[Attribute, ...]:
    attributes = []
    for attribute in records_of(data, section):
        if not _is_well_formed(attribute):
            raise _malformed(attribute.id, section)
        attributes.append(attribute)
    return tuple(attributes)


def records_of(data: bytes, section: str) -> Iterator[Attribute]:
    """Whatever their numbers mean. Those of .nv.compat have the form of attributes, and are none."""
    at = 0
    while at < len(data):
        if at + _HEADER.size > len(data):
            raise BadInputError(f"corrupt cubin: {section} ends inside an attribute")
        format, id, size = _HEADER.unpack_from(data, at)
        start, at = (at + 4, at + 4 + size) if format == SIZED else (at + 2, at + 4)
        if at > len(data):
            raise _malformed(id, section)
        yield Attribute(format, id, data[start:at])


def _malformed(id: int, section: str) -> BadInputError:
    return BadInputError(f"corrupt cubin: {name_of(id)} in {section} has a wrong format or size")


def pack_attributes(attributes: Iterable[Attribute]) -> bytes:
    return b"".join(
        (_HEADER.pack(format, id, len(payload)) if format == SIZED else bytes((format, id))) + payload
        for format, id, payload in attributes
    )


def _is_well_formed(attribute: Attribute) -> bool:
    format, id, payload = attribute
    if id in _PAYLOAD_BYTES:
        return len(payload) == _PAYLOAD_BYTES[id]
    if names_positions(attribute):
        whole = len(payload) % (4 * _POSITIONAL[id].words if id != Id.INDIRECT_BRANCH_TARGETS else 4) == 0
        return whole and (id != Id.INDIRECT_BRANCH_TARGETS or _branches_fit(words_of(payload)))
    return 1 <= format <= SIZED


def _branches_fit(words: Entry) -> bool:
    at = 0
    while at + 2 < len(words):
        at += 3 + words[at + 2]
    return at == len(words)


def name_of(id: int) -> str:
    return f"EIATTR_{Id(id).name}" if id in _KNOWN else f"attribute {id:#x}"


def is_understood(attribute: Attribute) -> bool:
    """Whether every code position in it is known. New toolkits add sized attributes that hold offsets."""
    if attribute.format == SIZED and attribute.id == Id.ANNOTATIONS:
        return all(kind == _SPILL_OR_REFILL for kind in words_of(attribute.payload)[::2])
    return attribute.format != SIZED or attribute.id in _KNOWN


def names_positions(attribute: Attribute) -> bool:
    return attribute.format == SIZED and attribute.id in _POSITIONAL and is_understood(attribute)


def position_column(id: int) -> int:
    """Which word of an entry is the offset of its instruction."""
    return _POSITIONAL[id].position


def words_of(data: bytes) -> Entry:
    return struct.unpack_from(f"<{len(data) // 4}I", data)


def pack_words(words: Iterable[int]) -> bytes:
    return b"".join(word.to_bytes(4, "little") for word in words)


def entries_of(attribute: Attribute) -> Iterator[Entry]:
    """The entries of an attribute that names positions. Each speaks of one instruction."""
    words = words_of(attribute.payload)
    width = _POSITIONAL[attribute.id].words
    at = 0
    while at < len(words):
        end = at + width + (words[at + 2] if attribute.id == Id.INDIRECT_BRANCH_TARGETS else 0)
        yield words[at:end]
        at = end


def entries(function: Function, id: int) -> list[Entry]:
    return [
        entry
        for attribute in function.attributes
        if attribute.id == id and names_positions(attribute)
        for entry in entries_of(attribute)
    ]


def marks(function: Function) -> Iterator[tuple[int, int]]:
    """The attribute id and the offset of every instruction that an attribute names."""
    for attribute in filter(names_positions, function.attributes):
        column = position_column(attribute.id)
        for entry in entries_of(attribute):
            yield attribute.id, entry[column]


def group_masks(function: Function) -> Entry:
    """One word for each entry of EIATTR_COOP_GROUP_INSTR_OFFSETS: the register that holds its lane mask."""
    payloads = (payload for _, id, payload in function.attributes if id == Id.COOP_GROUP_MASK_REGIDS)
    return words_of(b"".join(payloads))


def pinned_offsets(function: Function) -> frozenset[int]:
    """The instructions that an attribute or a relocation names. A pass should leave them as they are."""
    relocated = (relocation.offset for relocation in function.relocations)
    return frozenset(offset for _, offset in marks(function)).union(relocated)


def exits(function: Function) -> tuple[int, ...]:
    return tuple(offset for (offset,) in entries(function, Id.EXIT_INSTR_OFFSETS))


def indirect_branches(function: Function) -> dict[int, tuple[int, ...]]:
    """The offset of each indirect branch, to the offsets of its targets."""
    return {entry[0]: entry[3:] for entry in entries(function, Id.INDIRECT_BRANCH_TARGETS)}


def max_threads(function: Function) -> tuple[int, int, int] | None:
    return _dimensions(function, Id.MAX_THREADS)


def required_threads(function: Function) -> tuple[int, int, int] | None:
    return _dimensions(function, Id.REQNTID)


def required_cluster(function: Function) -> tuple[int, int, int] | None:
    return _dimensions(function, Id.CTA_PER_CLUSTER)


def launch_demands(function: Function) -> list[Attribute]:
    """How many named barriers it gets, whether it needs a cluster, and how large one may be."""
    return sorted(attribute for attribute in function.attributes if attribute.id in _LAUNCH_DEMANDS)


def max_registers(function: Function) -> int | None:
    """The budget that the source was compiled under."""
    payload = _payload(function, Id.MAXREG_COUNT)
    return None if payload is None else int.from_bytes(payload, "little")


def parameters(function: Function) -> tuple[Parameter, ...]:
    """A kernel's parameters, in the order of its signature."""
    by_ordinal = {}
    for _, id, payload in function.attributes:
        if id in (Id.KPARAM_INFO, Id.KPARAM_INFO_V2):
            _, ordinal, offset, packed = struct.unpack("<IHHI", payload)
            # The first version has 14 bits for the size, so parameters beyond 4 KB use the second.
            by_ordinal[ordinal] = Parameter(offset, packed >> 18 if id == Id.KPARAM_INFO else packed & 0xFFFF)
    return tuple(parameter for _, parameter in sorted(by_ordinal.items()))


def _dimensions(function: Function, id: Id) -> tuple[int, int, int] | None:
    payload = _payload(function, id)
    return None if payload is None else struct.unpack("<3I", payload)


def _payload(function: Function, id: Id) -> bytes | None:
    return next((attribute.payload for attribute in function.attributes if attribute.id == id), None)

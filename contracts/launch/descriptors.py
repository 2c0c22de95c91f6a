"""Where the code takes a parameter for a tensor map, the host has put one, of that rank."""

from collections.abc import Iterator, Mapping, Sequence

from sass2mlir.binary.attributes import Parameter
from sass2mlir.binary.function import PARAMETERS
from sass2mlir.contracts.dataflow import forward
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.isa.registers import RZ, URZ, Register
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.moves import data_operands, moved
from sass2mlir.launch import tensor_encoding
from sass2mlir.launch.model import Launch
from sass2mlir.launch.tensor_map import TENSOR_MAP_ALIGNMENT, TENSOR_MAP_SIZE

Ranks = Mapping[int, int | None]  # by offset among the parameters. None: the source's own bytes, passed on

_COPIES = ("UTMALDG", "UTMASTG", "UTMAREDG", "UTMAPF")
_SUMS = ("R2UR", "IADD3", "UIADD3", "VIADD", "LDC", "ULDC")
_OWN_ADDRESS = 0x198  # the word of bank 0 that holds the address of the parameters
# The low word of that address, as a number that no sum of a few constants comes near.
_BASE = 1 << 48
_Values = dict[Register, int]


def maps_of(parameters: Sequence[Parameter], launch: Launch) -> Ranks:
    ranks: dict[int, int] = {}
    for parameter, argument in zip(parameters, launch.arguments, strict=True):
        ranks |= {parameter.offset + tensor.offset: tensor.map.rank for tensor in argument.tensors}
        for pointer in argument.pointers:  # a map may be given in hexadecimal, with its address patched in
            if len(data := argument.data[pointer.offset :][:TENSOR_MAP_SIZE]) == TENSOR_MAP_SIZE:
                try:
                    ranks[parameter.offset + pointer.offset] = tensor_encoding.decode(data)[0].rank
                except ValueError:
                    continue
    return ranks


def descriptor_faults(kernel: Kernel, ranks: Ranks) -> Iterator[Verdict]:
    copies: dict[int, list[int]] = {}
    for index, offset in kernel.analysis(descriptor_offsets).items():
        copies.setdefault(offset, []).append(index)
    for offset, indices in copies.items():
        use, first = f"the kernel takes byte {offset} of its parameters for a tensor map", indices[0]
        # A kernel may choose at run time among copies of several ranks.
        wanted = sorted({_rank(kernel.instructions[index].operation) for index in indices})
        if offset not in ranks:
            # It may also have optional operands, whose maps the host leaves blank.
            yield unknown(f"{use}, and the launch has none there, so this copy must never run", first)
        elif (PARAMETERS + offset) % TENSOR_MAP_ALIGNMENT:
            yield violated(f"{use}, which is not aligned to {TENSOR_MAP_ALIGNMENT} bytes", first)
        elif ranks[offset] not in (None, *wanted):
            listed = " or ".join(map(str, wanted))
            yield violated(f"{use} of rank {listed}, and the launch's has rank {ranks[offset]}", first)


def _rank(operation: Operation) -> int:
    return next(int(each[0]) for each in operation.modifiers if each[0].isdigit() and each[1:] == "D")


def descriptor_offsets(kernel: Kernel) -> dict[int, int]:
    """By instruction, for the copies whose map is at a constant place among the parameters."""
    if not any(each.operation.opcode in _COPIES for each in kernel.instructions):
        return {}
    offsets = {}
    for index, operation, values in forward(kernel, _Values(), _after, _common):
        if operation.opcode in _COPIES:
            address = [each for each in operation.operands if each.kind is Kind.ADDRESS][-1]
            low = next(each for each in address.registers if each != RZ)
            if abs(offset := values.get(low, 0) + address.value - _BASE) < 1 << 32:
                offsets[index] = offset
    return offsets


def _common(first: _Values, second: _Values) -> _Values:
    return dict(first.items() & second.items())


def _after(operation: Operation, values: _Values) -> _Values:
    writes = operation.effects.writes
    total = _sum(operation, values)
    if total is None and values.keys().isdisjoint(writes):
        return values
    after = {register: value for register, value in values.items() if register not in writes}
    if total is not None and writes and (not operation.guarded or values.get(writes[0]) == total):
        after[writes[0]] = total
    return after


def _sum(operation: Operation, values: _Values) -> int | None:
    if source := moved(operation):
        return _value(source, values)
    if operation.opcode not in _SUMS or operation.modifiers not in ((), ("64",)):
        return None
    terms = [_value(operand, values) for operand in data_operands(operation)[1:]]
    return None if None in terms or not terms else sum(filter(None, terms))


def _value(operand: Operand, values: _Values) -> int | None:
    if operand.marks:
        return None
    if operand.kind is Kind.INTEGER:
        return (operand.value + (1 << 31)) % (1 << 32) - (1 << 31)
    if operand.kind is Kind.CONSTANT:
        is_own = (operand.bank, operand.value) == (0, _OWN_ADDRESS) and set(operand.registers) <= {RZ, URZ}
        return _BASE if is_own else None
    if operand.kind is Kind.REGISTER:
        return 0 if operand.registers[0] in (RZ, URZ) else values.get(operand.registers[0])
    return None

"""Whether source launches meet a condition."""

from collections.abc import Iterable, Sequence
from typing import assert_never

from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Argument, Dimensions, Launch
from sass2mlir.launch.sidecar.model import (
    Aligned,
    Condition,
    Disjoint,
    Equal,
    Holds,
    NotNull,
    OneOf,
    Place,
    Region,
)
from sass2mlir.launch.sidecar.values import ALL_MEMORY, Address, address_at, describe, excerpt


def meets(domain: Iterable[Condition], launches: Sequence[Launch]) -> bool:
    try:
        return not any(breach(condition, launches) for condition in domain)
    except (BadInputError, IndexError):  # it names part of an address, or an argument that is missing
        return False


def breach(condition: Condition, launches: Sequence[Launch]) -> str | None:
    """How the launches fail it, if they do."""
    match condition:
        case OneOf(measure, values, launch):
            if (value := getattr(launches[launch], measure) or _absent(values)) not in values:
                return f"{measure} is {_shown(value)}, and must be {' or '.join(map(_shown, values))}"
        case Holds(place, data):
            found = excerpt(launches, place, len(data))
            if found.buffers or found.data != data:
                held = "an address" if found.buffers else found.data.hex()
                return f"{describe(launches, place)} holds {held}, and must hold {data.hex()}"
        case NotNull(place):
            if address_at(launches, place) == (ALL_MEMORY, 0):
                return f"{describe(launches, place)} is a null pointer"
        case Aligned(place, multiple):
            if (address := address_at(launches, place)).start % multiple:
                return f"{describe(launches, place)} is {address}, and must be aligned to {multiple} bytes"
        case Equal(first, second, size):
            if _meaning(excerpt(launches, first, size)) != _meaning(excerpt(launches, second, size)):
                return f"{describe(launches, first)} and {describe(launches, second)} must be equal"
        case Disjoint(first, second):
            (a, a_name), (b, b_name) = _located(launches, first), _located(launches, second)
            if a.buffer.name == b.buffer.name and -second.size < b.start - a.start < first.size:
                return f"{a_name} and {b_name} must not overlap"
        case _:
            assert_never(condition)
    return None


def _absent(values: tuple[Dimensions | int, ...]) -> Dimensions | int:
    """No dynamic shared memory, or no cluster."""
    return 0 if isinstance(values[0], int) else (1, 1, 1)


def _shown(value: Dimensions | int) -> str:
    return str(value if isinstance(value, int) else list(value))


def _meaning(value: Argument) -> object:
    """Mentions of one buffer may differ in their fills."""
    pointers = {(each.offset, each.buffer.name, each.start) for each in value.pointers}
    return (
        value.data,
        pointers,
        {(each.offset, each.buffer.name, each.start, each.map) for each in value.tensors},
    )


def _located(launches: Sequence[Launch], region: Region) -> tuple[Address, str]:
    assert isinstance(region.base, Place)
    buffer, start = address_at(launches, region.base)
    name = f"the {region.size} bytes that {describe(launches, region.base)} leads to"
    return Address(buffer, start + region.start), name

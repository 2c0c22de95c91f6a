"""Which stub stands for which kernel of which fatbin, from the code that tells the runtime so."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.host.flow import Analysis, Call
from sass2mlir.host.image import WORD, Image
from sass2mlir.host.program import Program
from sass2mlir.host.values import extract, image_address

REGISTER_FATBIN, REGISTER_FUNCTION = "__cudaRegisterFatBinary", "__cudaRegisterFunction"
_WRAPPER = struct.Struct("<IIQQ")
_WRAPPER_MAGIC = 0x466243B1
_DEVICE_LINKED = 2  # the version of the wrapper that nvlink writes
_NO_THREAD_LIMIT = 0xFFFF_FFFF


class Wrapper(NamedTuple):
    fatbin: int  # its offset in the file
    is_device_linked: bool
    is_relocatable: bool  # compiled with -rdc: the input of a device link


class Registration(NamedTuple):
    name: str
    stub: int
    fatbin: int | None
    is_relocatable: bool


def read_registrations(analysis: Analysis) -> list[Registration]:
    """Also names the two entry points that register, if the file does not."""
    program = analysis.facts.program
    wrappers = dict(_wrappers(program.image))
    registrations = []
    for function in sorted({user for address in wrappers for user in program.likely_users(address)}):
        calls = analysis.calls(function)
        passed = {image_address(argument) for call in calls for argument in call.arguments[:2]}
        own = [wrappers[address] for address in passed if address in wrappers]
        for call in calls:
            if image_address(call.arguments[0]) in wrappers:
                program.image.names.setdefault(call.target, REGISTER_FATBIN)
        is_relocatable = any(wrapper.is_relocatable for wrapper in own)
        if is_relocatable and not program.image.base:
            own = _linked_by(program, wrappers, [call.target for call in calls])
        fatbin = own[0].fatbin if len(own) == 1 else None
        # Without optimization, or with -rdc, the kernels are registered by a callback.
        callbacks = {use for use in program.likely_named(function) if use in program.extents}
        for callback in sorted(
            callbacks - {call.target for call in calls if call.target in program.image.names}
        ):
            calls += analysis.calls(callback)
        for call in calls:
            if found := _as_registration(program, call):
                program.image.names.setdefault(call.target, REGISTER_FUNCTION)
                registrations.append(Registration(*found, fatbin, is_relocatable))
    return registrations


def _wrappers(image: Image) -> Iterator[tuple[int, Wrapper]]:
    for region in image.named(".nvFatBinSegment"):
        for at in range(0, len(region.data) - _WRAPPER.size + 1, WORD):
            magic, version, _, _ = _WRAPPER.unpack_from(region.data, at)
            address = image.pointer(region.start + at + WORD) if magic == _WRAPPER_MAGIC else None
            if address and (home := image.region(address)):
                offset = home.offset + address - home.start
                yield (
                    region.start + at,
                    Wrapper(offset, version == _DEVICE_LINKED, home.name == "__nv_relfatbin"),
                )


def _linked_by(program: Program, wrappers: dict[int, Wrapper], callees: list[int]) -> list[Wrapper]:
    """What runs is the result of the device link, which the callee or its helper registers."""
    for _ in range(2):
        callees = [
            each for callee in callees if callee in program.extents for each in program.likely_named(callee)
        ]
        linked = {wrappers[each] for each in callees if each in wrappers and wrappers[each].is_device_linked}
        if linked:
            return list(linked)
    return []


def _as_registration(program: Program, call: Call) -> tuple[str, int] | None:
    """`__cudaRegisterFunction(handle, stub, name, name, -1, 0, ...)`, known by its arguments."""
    _, stub, symbol, name, limit, thread = call.arguments
    if program.image.names.get(call.target, REGISTER_FUNCTION) != REGISTER_FUNCTION:
        return None
    if symbol != name or extract(limit, 0, 4) != _NO_THREAD_LIMIT or thread != 0:
        return None
    address, text = image_address(stub), program.image.string(image_address(name) or 0)
    return (text, program.resolve(address)) if address and text else None

"""Name the entry points of a runtime that was linked in and then stripped, from the parts that they play."""

import re
from collections import Counter, defaultdict

from sass2mlir.host.flow import Analysis, Call
from sass2mlir.host.launching import GET_KERNEL, POP, PUSH
from sass2mlir.host.program import Program
from sass2mlir.host.registrations import REGISTER_FATBIN
from sass2mlir.host.values import image_address, is_stack

_API = re.compile(r"cuda[A-Z]\w+")
_STUBS_ASKED = 8
_WRAPPER_DEPTH = 3  # from a kernel's stub to the function that launches it


def name_runtime(analysis: Analysis) -> None:
    program = analysis.facts.program
    names = program.image.names
    register = next((address for address, name in names.items() if name == REGISTER_FATBIN), None)
    if register is None or register not in program.extents or POP in names.values():
        return
    _name_public(program, register)
    _name_private(analysis)


def _first_callee(program: Program, function: int) -> int | None:
    return next((each.target for each in program.listing(function) if each.name == "call"), None)


def _name_public(program: Program, register: int) -> None:
    """Each public function tells profilers its own name, and fetches the runtime's state as no user can."""
    claims = defaultdict(list)
    for function in program.likely_users(_first_callee(program, register) or 0):
        strings = {program.image.string(address) or "" for address in program.likely_named(function)}
        if len(own := set(filter(_API.fullmatch, strings))) == 1:
            claims[own.pop()].append(function)
    for name, functions in claims.items():
        if len(functions) == 1:
            program.image.names.setdefault(functions[0], name)


def _name_private(analysis: Analysis) -> None:
    program, names = analysis.facts.program, analysis.facts.program.image.names
    stubs = [stub for stub in sorted(analysis.facts.kernels) if stub in program.extents]
    votes: dict[str, Counter[int]] = {POP: Counter(), GET_KERNEL: Counter()}
    for stub in stubs[:: len(stubs) // _STUBS_ASKED + 1]:
        calls = _calls_of_device_stub(analysis, stub)
        _name_guards(program, calls)
        for call in calls:
            if call.target not in names and _pops(call):
                votes[POP][call.target] += 1
            elif call.target not in names and image_address(call.arguments[1]) == stub:
                votes[GET_KERNEL][call.target] += 1
    names.update({next(iter(found)): name for name, found in votes.items() if len(found) == 1})
    if len(votes[POP]) == 1:
        (pop,) = votes[POP]
        # Its counterpart comes just before it, and begins by fetching the same state of the thread.
        push = program.extents[pop].previous if pop in program.extents else 0
        if (
            push in program.extents
            and _first_callee(program, push) == _first_callee(program, pop) is not None
        ):
            names.setdefault(push, PUSH)


def _calls_of_device_stub(analysis: Analysis, stub: int) -> list[Call]:
    """The calls of the function that names the kernel, which the stub is or leads to."""
    program, level = analysis.facts.program, [stub]
    users = program.likely_users(stub)
    for _ in range(_WRAPPER_DEPTH):
        if found := users.intersection(level):
            return analysis.calls(min(found))
        level = [
            each for function in level for each in program.likely_named(function) if each in program.extents
        ]
    return []


def _name_guards(program: Program, calls: list[Call]) -> None:
    """A stub acquires and releases the guard of a static variable. Which call does which does not matter."""
    variables = Counter(image_address(call.arguments[0]) for call in calls)
    for call in calls:
        variable = image_address(call.arguments[0])
        if variable and variables[variable] > 1 and not program.image.region(variable):
            program.image.names.setdefault(call.target, "__cxa_guard_acquire")


def _pops(call: Call) -> bool:
    """Whether it is given four separate places on the stack."""
    return len({each for each in call.arguments[:4] if isinstance(each, int) and is_stack(each)}) == 4

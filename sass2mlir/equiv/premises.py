"""Both proofs read a kernel as its instructions alone. This finds where the machine would not run it so."""

import functools

from sass2mlir.binary.function import Function
from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Outcome, Subject
from sass2mlir.equiv.findings import SIDES, Build
from sass2mlir.kernel.load import decode_kernel

_CONTRACTS = ("registers", "completion")


def broken_premise(builds: tuple[Build, Build]) -> str | None:
    """A contract that either violates. A function that is the same in both cubins is the same hazard too."""
    for side, build, other in zip(SIDES, builds, builds[::-1], strict=True):
        functions = [build.function]
        if any(operation.opcode == "CALL" for operation, _, _ in decode_kernel(build.function).instructions):
            functions += [each for each in build.cubin.functions if not each.is_entry]
        common = {(each.name, each.text, each.register_count) for each in other.cubin.functions}
        for function in functions:
            if (function.name, function.text, function.register_count) not in common and (
                violation := _violation(function)
            ):
                return f"in {side}, {function.name} violates {violation}"
    return None


@functools.lru_cache(maxsize=1 << 10)
def _violation(function: Function) -> str | None:
    for name, verdict in judge(Subject(decode_kernel(function)), _CONTRACTS).items():
        if verdict.outcome is Outcome.VIOLATED:
            return f"`{name}`: {verdict.reason}"
    return None

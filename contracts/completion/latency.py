"""Fixed latencies: each dependency is at least as long as the table of distances asks."""

from collections.abc import Iterator

from sass2mlir.contracts.completion.code import Code, names
from sass2mlir.contracts.completion.dependencies import Dependency, dependencies
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.control import MAX_STALL, MAX_STALL_WITHOUT_YIELD
from sass2mlir.isa.timing.distances import distance_of


def findings(code: Code) -> Iterator[Verdict]:
    illegal = {c for c in set(code.controls) if not (c.yields or 0 < c.stall <= MAX_STALL_WITHOUT_YIELD)}
    for index in code.reachable if illegal else ():
        if code.controls[index] in illegal:
            stall = code.controls[index].stall
            yield violated(
                f"{code.profiles[index].name} stalls {stall} cycles, which is illegal without a yield", index
            )
    for dependency in dependencies(code, doubtful_only=True):
        link, cycles, first, second = dependency
        need = distance_of(link)
        if need and cycles >= need.cycles:
            continue
        places = (first,) if link[0] == "stall" else (first, second)
        if need and need.firm and cycles:
            yield violated(f"{_describe(code, dependency)}, but needs {need.cycles}", *places)
        elif link[0] != "stall" or cycles < MAX_STALL:
            evidence = f"ptxas was not seen to leave {f'fewer than {need.cycles}' if need else 'so few'}"
            yield unknown(f"{_describe(code, dependency)}, and {evidence}", *places)


def _describe(code: Code, dependency: Dependency) -> str:
    (kind, _, _), cycles, first, second = dependency
    earlier, later = code.profiles[first], code.profiles[second]
    span = f"{cycles} cycle{'s' * (cycles != 1)}"
    after = f"{span} after {earlier.name}"
    match kind:
        case "raw":
            return f"{later.name} reads {names(earlier.writes & later.reads)} {after} writes it"
        case "waw":
            return f"{later.name} writes {names(earlier.writes & later.writes)} {after} does"
        case "war":
            return f"{later.name} writes {names(earlier.reads & later.writes)} {after} reads it"
        case "scoreboard":
            return f"{later.name} waits on a scoreboard {after} raises it"
        case "order":
            return f"{later.name} issues {after}"
    return f"{earlier.name} stalls {span}"

"""Prints routines in MLIR's generic syntax, which is the only one that a dialect defined in Python has.

MLIR's own printer would number the values and sort the attributes. This one names each value after its
register and each block after its label, and puts the assembly in a column ahead of the bookkeeping.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sass2mlir.ir.builder import Handle
from sass2mlir.ir.grouping import FILES
from sass2mlir.ir.lift import lift
from sass2mlir.ir.reading import held_by, label_of
from sass2mlir.ir.routine import Routine
from sass2mlir.ir.signature import parse_signature
from sass2mlir.isa.registers import FILE_OF, NAME_OF, Register
from sass2mlir.kernel.model import Kernel

_HEADER = """\
// Edit `asm` and `control` in place; without `control`, one is assigned. Add an instruction as
//   "sass.asm"() {asm = "..."} : () -> ()
// A code position follows the op's first successor or its `target`, never the number in `asm`.
"""
_ALIAS_OF = {file: f"!{file.name.lower()}" for file in FILES}
_FIRST = ("symbol", "version", "id", "asm", "target", "table", "control", "at", "pinned", "word")
_ASM_COLUMN, _CONTROL_COLUMN = 60, 116


def print_module(kernels: Iterable[Kernel]) -> Iterator[str]:
    """The text of a file, a kernel at a time. Raises RefusalError for a kernel that cannot be lifted."""
    return print_routines(map(lift, kernels))


def print_routines(routines: Iterable[Routine]) -> Iterator[str]:
    yield _HEADER + "".join(f"{alias} = !sass.{alias[1:]}\n" for alias in _ALIAS_OF.values())
    for routine in routines:
        yield "\n" + "\n".join(_Printer(routine.handle).lines()) + "\n"


class _Printer:
    def __init__(self, kernel: Handle) -> None:
        self.kernel = kernel
        self.labels = {block: f"^{label_of(block)['id'].value}" for block in kernel.regions[0].blocks}
        self.names: dict[Handle, tuple[str, str]] = {}  # of a value and of its type
        self.versions: Counter[Register] = Counter()
        self.spelled: dict[Handle, str] = {}
        for block in self.labels:
            self._name(block.arguments, held_by(block))
            for op in block:
                if op.results:
                    operation, _, _, defs = parse_signature(op.attributes["asm"].value)
                    self._name(op.results, defs.group(operation.effects.writes))

    def _name(self, values: Sequence[Handle], registers: Sequence[Register]) -> None:
        for value, register in zip(values, registers, strict=True):
            self.names[value] = (
                f"%{NAME_OF[register]}.{self.versions[register]}",
                _ALIAS_OF[FILE_OF[register]],
            )
            self.versions[register] += 1

    def lines(self) -> Iterator[str]:
        yield f'// {self.kernel.attributes["symbol"]}\n"sass.kernel"() ({{'
        for block, label in self.labels.items():
            arguments = ", ".join(": ".join(self.names[argument]) for argument in block.arguments)
            yield f"{label}({arguments}):" if arguments else f"{label}:"
            yield from map(self._op, block)
        yield f"}}) {{{', '.join(self._attributes(self.kernel))}}} : () -> ()"

    def _op(self, op: Handle) -> str:
        results, operands = ([self.names[value] for value in values] for values in (op.results, op.operands))
        line = f"  {', '.join(name for name, _ in results)} = " if results else "  "
        line += f'"{op.operation.name}"({", ".join(name for name, _ in operands)})'
        if op.successors:
            line += f"[{', '.join(self.labels[block] for block in op.successors)}]"
        first, *rest = self._attributes(op)
        if first.startswith("asm") and rest:
            line = f"{line:{_ASM_COLUMN}} {{{first},".ljust(_CONTROL_COLUMN) + f" {', '.join(rest)}}}"
        else:
            line += f" {{{', '.join((first, *rest))}}}"
        given, made = (", ".join(kind for _, kind in values) for values in (operands, results))
        return f"{line} : ({given}) -> {made if len(results) == 1 else f'({made})'}"

    def _attributes(self, op: Handle) -> list[str]:
        attributes = dict(op.attributes.items())
        ordered = [(name, attributes.pop(name)) for name in _FIRST if name in attributes]
        return [self._attribute(*pair) for pair in (*ordered, *attributes.items())]

    def _attribute(self, name: str, attribute: Handle) -> str:
        if name == "pinned":
            return name
        if name in ("at", "size"):
            return f"{name} = {attribute.value:#x}"
        if name == "version":
            return f"{name} = {attribute.value}"
        if attribute not in self.spelled:
            self.spelled[attribute] = str(attribute)
        return f"{name} = {self.spelled[attribute]}"

"""A cubin's variables, which a kernel may write beside its buffers."""

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.data import read_module_data
from sass2mlir.machine.observer import Observer
from sass2mlir.machine.state import Machine

VARIABLES = ".nv.global"  # how the names of their sections begin


def has_variables(cubin: Cubin) -> bool:
    return any(name.startswith(VARIABLES) for name in read_module_data(cubin.data).sections)


def has_state(cubin: Cubin) -> bool:
    """Whether it has anything that the host or an earlier launch could have changed."""
    return has_variables(cubin) or ".nv.constant3" in read_module_data(cubin.data).sections


class Variables(Observer):
    """Keeps each one's bytes from before and after a run."""

    def __init__(self) -> None:
        self.before: dict[str, bytes] = {}
        self.after: dict[str, bytes] = {}

    def begin(self, machine: Machine) -> None:
        self.before = self.before or _contents(machine)

    def end(self, machine: Machine) -> None:
        self.after = _contents(machine)

    def first_difference(self, other: "Variables") -> str | None:
        """Among those that either run has changed."""
        for name in sorted(self.after.keys() & other.after.keys()):
            changed = any(run.before[name] != run.after[name] for run in (self, other))
            for offset, (a, b) in enumerate(zip(self.after[name], other.after[name], strict=False)):
                if changed and a != b:
                    return f"byte {offset} of the variable {name} is {a:#x} in A and {b:#x} in B"
        return None


def _contents(machine: Machine) -> dict[str, bytes]:
    """A variable is taken to end where the next one begins."""
    symbols = machine.grid.module.data.symbols
    places = {
        name: at for name, at in symbols.items() if at.section.startswith(VARIABLES) and name != at.section
    }
    contents = {}
    for name, (section, start) in places.items():
        later = (at.offset for at in places.values() if at.section == section and at.offset > start)
        contents[name] = machine.memory.contents(section)[start : min(later, default=None)].tobytes()
    return contents

"""A cohort of blocks between two instructions, with all its live threads at one place."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sass2mlir.launch.sidecar.model import Place
from sass2mlir.machine.threads import Threads
from sass2mlir.tiles.recovery.data.keys import Keys
from sass2mlir.tiles.recovery.data.terms import Value
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.recovery.running.ordering import Ordering
from sass2mlir.tiles.recovery.running.storage import Words


class Store(NamedTuple):
    """Of at most a word, to global memory."""

    pointer: Place
    place: Integer
    size: int
    value: Value
    offset: int  # of the instruction


@dataclass
class State:
    address: int
    live: Threads
    cohort: Cohort
    words: Words
    ordering: Ordering
    keys: Keys
    stores: tuple[Store, ...] = ()
    steps: int = 0  # on its way here
    is_general: bool = False  # whether its values are functions of TRIP

    def copy(self) -> "State":
        return replace(self, words=self.words.copy(), ordering=self.ordering.copy(), keys=self.keys.copy())


@dataclass
class Trace:
    """What each instruction has done, in any cohort. All is by offset."""

    sources: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))  # of what it read
    steps: defaultdict[int, set[Step]] = field(default_factory=lambda: defaultdict(set))
    pointers: defaultdict[int, set[Place]] = field(default_factory=lambda: defaultdict(set))  # loaded from
    constants: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))  # of bank 0
    roots: set[int] = field(default_factory=set)  # the stores, and what decides where threads go
    losing: set[int] = field(default_factory=set)
    takes_a_finite_mask: bool = False
    count: int = 0

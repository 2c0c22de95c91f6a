"""The proof for one launch: both kernels run with a shadow, and the terms of their outputs are compared."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sass2mlir.contracts.equivalence.attempts import for_strangers
from sass2mlir.contracts.equivalence.rules import Rule
from sass2mlir.equiv import recipes
from sass2mlir.equiv.alignment import TIMING
from sass2mlir.equiv.families import Families, Family, Recipe
from sass2mlir.equiv.findings import SIDES, Build, GiveUpError
from sass2mlir.equiv.ledger import DERIVED, INPUT, STEADY, Ledger
from sass2mlir.equiv.recipes import Doubt
from sass2mlir.equiv.shades import UNTOUCHED
from sass2mlir.equiv.shadow import Shadow
from sass2mlir.equiv.variables import VARIABLES
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import Launch, buffers_of
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.errors import EmulationError
from sass2mlir.machine.module import HEAP, region_of

_NO_RACES, _STEERING = "no races", "steady steering"
_WRITABLE = (VARIABLES, HEAP)
_MAX_SINGLES = 2048


class Suspicion(NamedTuple):
    reason: str
    contents: dict[str, Array] | None = None  # for which an output may differ


def for_one_launch(
    builds: tuple[Build, Build], launch: Launch, numerics: Numerics
) -> tuple[str, ...] | Suspicion:
    """What the proof trusts, if there is one."""
    try:
        return _Proof(builds, launch, numerics).run()
    except GiveUpError as error:
        return Suspicion(str(error))


class _Proof:
    def __init__(self, builds: tuple[Build, Build], launch: Launch, numerics: Numerics) -> None:
        self._builds, self._launch, self._attempts = builds, launch, for_strangers(numerics)
        ledger = Ledger()
        self._shadows, self._families = (Shadow(ledger), Shadow(ledger)), Families(ledger)
        self._known: dict[Recipe, set[Rule] | Doubt] = {}
        self._singles_left = _MAX_SINGLES

    def run(self) -> tuple[str, ...] | Suspicion:
        if len({self._follow(side) for side in range(len(SIDES))}) > 1:
            return Suspicion("they print different text")
        for region, pairs in self._outputs():
            for family in self._families.of(pairs[:, pairs[0] != pairs[1]]):
                if doubted := self._doubted(family):
                    return Suspicion(
                        f"the terms of {region} are not shown to be equal", self._contents(*doubted)
                    )
        used = {rule for found in self._known.values() if isinstance(found, set) for rule in found}
        steered = any(shadow.was_steered_by_hardware for shadow in self._shadows)
        return (*(rule.value for rule in Rule if rule in used), TIMING, _NO_RACES, *[_STEERING] * steered)

    def _follow(self, side: int) -> bytes:
        try:
            return emulate(self._builds[side].cubin, [self._launch], observer=self._shadows[side]).printed
        except (EmulationError, GiveUpError) as error:
            raise GiveUpError(f"in {SIDES[side]}, {error}") from None

    def _outputs(self) -> Iterator[tuple[str, Array]]:
        """Each region that a kernel may write, with both values of each word that either has touched."""
        memories = [shadow.machine.memory for shadow in self._shadows]
        shades = [shadow.shade(shadow.machine.memory) for shadow in self._shadows]
        others = sorted(
            {name for memory in memories for name in memory.regions if name.startswith(_WRITABLE)}
        )
        for name in (*map(region_of, buffers_of([self._launch])), *others):
            if len({self._layout(side, name) for side in range(len(SIDES))}) > 1:
                raise GiveUpError(f"the two cubins lay out {name} differently")
            starts = [memory.regions[name].offset // 4 for memory in memories]
            count = -(-memories[0].regions[name].size // 4)
            before, after = (
                s.words[at : at + count] != UNTOUCHED for s, at in zip(shades, starts, strict=True)
            )
            touched = np.flatnonzero(before | after)
            yield name, np.stack([s.read_words(at + touched) for s, at in zip(shades, starts, strict=True)])

    def _layout(self, side: int, name: str) -> object:
        module = self._shadows[side].machine.grid.module
        region = module.memory.regions.get(name)
        return region and region.size, frozenset(
            item for item in module.data.symbols.items() if item[1].section == name
        )

    def _doubted(self, family: Family) -> tuple[Family, Doubt] | None:
        """A family's recipe forgets the constants in which its members differ, so each may get a turn."""
        if family.recipe not in self._known:
            self._known[family.recipe] = recipes.prove(family.recipe, self._attempts)
        found, count = self._known[family.recipe], family.members.shape[1]
        if not isinstance(found, Doubt):
            return None
        if count == 1 or all(value >= STEADY for value in family.symbols.values()):
            return family, found
        for member in range(count):
            self._singles_left -= 1
            if self._singles_left < 0:
                raise GiveUpError("too many outputs need a proof of their own: use a smaller launch")
            (single,) = self._families.of(family.members[:, member : member + 1])
            if doubted := self._doubted(single):
                return doubted
        return None

    def _contents(self, family: Family, doubt: Doubt) -> dict[str, Array] | None:
        """The launch's own, with the solver's values in the words that the output is made from."""
        regions, symbols = self._shadows[0].machine.memory.regions, family.symbols
        words = {
            symbols[step] - INPUT: n for step, n in doubt.example.items() if INPUT <= symbols[step] < DERIVED
        }
        contents = {}
        for buffer in buffers_of([self._launch]) if words else ():
            array, start = initial_contents(buffer), regions[region_of(buffer)].offset
            for place, value in words.items():
                if 0 <= (offset := 4 * place - start) < buffer.size:
                    held = array.view(np.uint8)[offset : offset + 4]
                    held[:] = list(value.to_bytes(4, "little"))[: len(held)]
            contents[buffer.name] = array
        return contents or None

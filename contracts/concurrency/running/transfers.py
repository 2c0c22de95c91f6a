"""Loads, stores and atomic operations by threads."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from sass2mlir.contracts.concurrency.findings import GiveUpError, Rule, Wish, index_of
from sass2mlir.contracts.concurrency.order.accesses import Access, Effect, Engine, spread
from sass2mlir.contracts.concurrency.order.clocks import Plane
from sass2mlir.contracts.concurrency.running.addresses import half_of, require_aligned, touch
from sass2mlir.contracts.concurrency.running.dependence import Dependence
from sass2mlir.contracts.concurrency.running.formulas import unfollowed
from sass2mlir.contracts.concurrency.running.global_memory import Versions, global_words
from sass2mlir.contracts.concurrency.running.state import Act, Preparer, Run
from sass2mlir.contracts.concurrency.running.tensor_maps import TensorMaps
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.slices.roles import GLOBAL_WRITES, addresses_of
from sass2mlir.contracts.concurrency.symbolic.stored import UNTRACEABLE, Stored
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Taint, is_open
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import select
from sass2mlir.isa.registers import RZ
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.instructions import atomics, transfers
from sass2mlir.machine.instructions.operands import modifiers_of, register_of, require_whole_warps
from sass2mlir.machine.memory import WORD, Space
from sass2mlir.machine.site import Site
from sass2mlir.machine.spaces import LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP
from sass2mlir.machine.threads import WARP, Threads

_SPACES = {"G": Space.GLOBAL, "S": Space.SHARED, "L": Space.LOCAL}  # by the opcode's last letter
_IF_A_WINDOW = select(read(0).equals(SHARED_WINDOW) | read(0).equals(LOCAL_WINDOW), read(0), 0)
_TILE_ROWS, _ROW_BYTES = 8, 16


class _Transfer:
    """One instruction. Each subclass says what it does in each space."""

    def __init__(self, site: Site, plan: Plan, size: int) -> None:
        operation, self.index = site.operation, index_of(site)
        self.site, self.size, self.words = site, size, -(-size // WORD)
        self.position = addresses_of(operation)[0]
        self.is_generic = operation.opcode[-1] not in _SPACES and plan.roles.has_windows
        self.space = _SPACES.get(operation.opcode[-1], Space.GLOBAL)
        self.low, self.high = (half_of(operation, self.position, half) for half in (0, 1))
        self.is_tracked, self.is_early = plan.slice.is_tracked(self.index), self.index in plan.roles.early

    def __call__(self, run: Run, threads: Threads, when: Array | None) -> None:
        for space, part, guard in self._parts(run, threads, when):
            if space is Space.GLOBAL and self.is_early:
                addresses = self.low(run, part, guard), self.high(run, part, guard)
                run.unit(Dependence).require_wait(part, run.conditions(part, guard), *addresses)
            if space is Space.GLOBAL and self.is_tracked and self.site.operation.opcode in GLOBAL_WRITES:
                run.unit(Versions).write(self.high(run, part, guard))
            if space is Space.SHARED and run.plan.polls(self.index):
                text = f"{self.site} polls shared memory, and locks and flags there are not modelled"
                raise GiveUpError(text, self.site)
            self.perform(run, space, part, guard)

    def perform(self, run: Run, space: Space, threads: Threads, when: Array | None) -> None:
        raise NotImplementedError

    def touch(
        self,
        run: Run,
        effect: Effect,
        threads: Threads,
        when: Array | None,
        part: range,
        values: Array | None = None,
    ) -> Access | None:
        addresses, conditions = self.low(run, threads, when), run.conditions(threads, when)
        require_aligned(run, threads, addresses, self.size, conditions)
        addresses = run.terms.apply(read(0) + part.start, addresses) if part.start else addresses
        return touch(
            run, effect, Engine.THREAD, threads, addresses, len(part),
            in_cluster=self.is_generic, conditions=conditions, values=values,
        )  # fmt: skip

    def in_stack(self, run: Run, threads: Threads, when: Array | None) -> Array | None:
        """Offsets into the stacks of all threads. None if data decides them."""
        addresses, size = self.low(run, threads, when), run.machine.local.size
        if run.path.taint(addresses) & Taint.FREE:
            return None
        within = run.path.choose(self.site, addresses) - (STACK_TOP - size)
        if ((within < 0) | (within > size - self.size)).any():
            raise GiveUpError(f"{self.site} lies outside its thread's stack", self.site)
        offsets: Array = threads.ids * size + within
        return offsets

    def _parts(
        self, run: Run, threads: Threads, when: Array | None
    ) -> Iterator[tuple[Space, Threads, Array | None]]:
        if not self.is_generic:
            yield self.space, threads, when
            return
        highs = self.high(run, threads, when)
        if is_open(highs):
            run.trusted.add(Rule.POINTERS)
            highs = np.array([_window_of(run, high) for high in highs.tolist()])
            highs = run.path.choose(self.site, run.terms.apply(_IF_A_WINDOW, highs))
        shared, local = highs == SHARED_WINDOW, highs == LOCAL_WINDOW
        for space, rows in ((Space.SHARED, shared), (Space.LOCAL, local), (Space.GLOBAL, ~shared & ~local)):
            if rows.any():
                yield space, threads.where(rows), None if when is None else when[rows]


class _Load(_Transfer):
    def __init__(self, site: Site, plan: Plan) -> None:
        size, self._is_signed = transfers.size_of(site.operation)
        super().__init__(site, plan, size)
        self._target = register_of(site.operation.operands[self.position - 1])
        self._effect = Effect.UPDATE if plan.roles.feeds_a_swap(self.index) else Effect.READ
        self._is_volatile = not {"STRONG", "MMIO"}.isdisjoint(site.operation.modifiers)
        self._used = _runs_of(plan.roles.used_bytes.get(self.index, -1), size)
        self._forget = unfollowed(site, plan)

    def perform(self, run: Run, space: Space, threads: Threads, when: Array | None) -> None:
        if space is Space.SHARED:
            accesses = [self.touch(run, self._effect, threads, when, part) for part in self._used]
            take_off(run, threads)
        if not self.is_tracked or self._target == RZ:
            return
        words: list[Array] | None
        if space is Space.GLOBAL:
            words = self._from_global(run, threads, when)
        elif space is Space.LOCAL:
            words = self._from(run, run.local, self.in_stack(run, threads, when))
        else:
            first = next(iter(accesses), None)
            is_plain = (
                first
                and not first.scatter
                and len(first.starts) == threads.count
                and self._effect is Effect.READ
            )
            words = self._from(
                run, run.shared, first.starts - self._used[0].start if first and is_plain else None
            )
        if words is None:
            self._forget(run, threads, when)
        for word, values in enumerate(words or ()):
            if self._is_signed:
                values = run.terms.apply(read(0)[: 8 * self.size].sign_extended(32), values)
            run.bank.set(self._target + word, threads, values, when)

    def _from(self, run: Run, stored: Stored | None, starts: Array | None) -> list[Array] | None:
        if stored is None or starts is None or (run.region and run.region.is_any_trip):
            return None
        return [stored.load(starts + word * WORD, min(self.size, WORD)) for word in range(self.words)]

    def _from_global(self, run: Run, threads: Threads, when: Array | None) -> list[Array]:
        low, high = self.low(run, threads, when), self.high(run, threads, when)
        if not self._is_volatile:
            return global_words(run, low, high, self.size)
        keys = np.column_stack([threads.ids // WARP, low, high])
        _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        words = (
            np.array([run.fresh(is_loose=False) for _ in firsts])[places.ravel()] for _ in range(self.words)
        )
        return [
            run.terms.apply(read(0)[: 8 * min(self.size, WORD)].zero_extended(32), each) for each in words
        ]


class _Store(_Transfer):
    def __init__(self, site: Site, plan: Plan) -> None:
        super().__init__(site, plan, transfers.size_of(site.operation)[0])
        self._source = register_of(site.operation.operands[self.position + 1])

    def perform(self, run: Run, space: Space, threads: Threads, when: Array | None) -> None:
        if space is Space.GLOBAL:
            return
        if self.is_tracked and when is not None and len(np.unique(when)) == 1:  # one choice settles it
            if not run.path.choose(self.site, when).any():
                return
            when = None
        values = self._values(run, threads, when) if self.is_tracked or self._source == RZ else None
        if space is Space.SHARED:
            remember(run, self.touch(run, Effect.WRITE, threads, when, range(self.size), values))
        elif run.local and (starts := self.in_stack(run, threads, when)) is None:
            size = run.machine.local.size
            run.local.lose(spread(threads.ids * size, np.full(threads.count, size)), UNTRACEABLE)
        elif run.local and starts is not None:
            ends, conditions = starts + self.size, run.conditions(threads, when)
            access = Access(
                self.site, Effect.WRITE, Engine.THREAD, threads, threads.ids, starts, ends, conditions
            )
            _keep(run, run.local, replace(access, values=values))

    def _values(self, run: Run, threads: Threads, when: Array | None) -> Array:
        words = run.bank.words(self._source, self.words, threads, when)
        return (
            words
            if self.size >= WORD
            else run.terms.apply(read(0)[: 8 * self.size].zero_extended(32), words[:, 0])[:, None]
        )


class _Atomic(_Transfer):
    def __init__(self, site: Site, plan: Plan) -> None:
        super().__init__(site, plan, atomics.size_of(site.operation))
        self._publishes = plan.roles.publishes_a_map(site.operation)
        self._forget = unfollowed(site, plan)

    def perform(self, run: Run, space: Space, threads: Threads, when: Array | None) -> None:
        if space is Space.SHARED and (
            access := self.touch(run, Effect.UPDATE, threads, when, range(self.size))
        ):
            remember(run, access, UNTRACEABLE)
        elif self._publishes:
            words = run.bank.get(register_of(self.site.operation.operands[self.position + 1]), threads)
            run.unit(TensorMaps).publish(self.low(run, threads, None), self.high(run, threads, None), words)
        if not self.is_tracked:
            return
        self._forget(run, threads, when)
        if space is Space.GLOBAL and threads.count == 1:  # other blocks may have left any value there
            for register in self.site.operation.effects.writes[-self.words :]:
                run.bank.set(register, threads, run.fresh(is_loose=False), when)


def _tiles(site: Site, plan: Plan) -> Act:
    """LDSM and STSM. The whole warp takes part, and its first lanes point at the rows."""
    _, *several = modifiers_of(site.operation, "M88 MT88 2 4", "16")
    is_load, pointing = site.operation.opcode == "LDSM", _TILE_ROWS * int(several[0] if several else 1)
    address, forget = half_of(site.operation, int(is_load)), unfollowed(site, plan)

    def move(run: Run, threads: Threads, when: Array | None) -> None:
        if (conditions := run.conditions(threads, when)) is None:
            require_whole_warps(threads)
            run.clocks.join(threads)
        else:
            run.reporter.skipped.add(run.region.remedy if run.region else Wish(index_of(site)))
        if (rows := threads.ids % WARP < pointing).any():
            part, effect = threads.where(rows), Effect.READ if is_load else Effect.WRITE
            addresses, own = (
                address(run, threads, when)[rows],
                None if conditions is None else conditions[rows],
            )
            require_aligned(run, part, addresses, _ROW_BYTES, own)
            access = touch(run, effect, Engine.THREAD, part, addresses, _ROW_BYTES, conditions=own)
            remember(run, None if is_load else access, UNTRACEABLE)
        if is_load:
            take_off(run, threads)
            forget(run, threads, when)
        if conditions is None:
            run.clocks.join(threads)

    return move


def remember(run: Run, write: Access | None, cause: int | None = None) -> None:
    """With a cause, what it stores is not known."""
    if run.shared and write and cause is not None:
        run.shared.lose(write.places, cause)
    elif run.shared and write:
        _keep(run, run.shared, write)


def take_off(run: Run, threads: Threads) -> None:
    """A read of shared memory is in flight until its scoreboard is waited for, or that of a later one."""
    if not run.plan.has_async_proxy and len(run.machine.blocks) == 1:
        return
    if run.region:
        run.reporter.skipped.add(run.region.remedy)
    else:
        run.flights.start(threads, run.machine.site.control.write_scoreboard, Plane.PERFORMED)


def _keep(run: Run, stored: Stored, write: Access) -> None:
    if write.values is None:
        is_followed = run.plan.slice.is_tracked(index_of(write.site))
        stored.lose(write.places, UNTRACEABLE if is_followed else index_of(write.site))
    elif write.is_certain:
        stored.store(write.starts, int(write.ends[0] - write.starts[0]), write.values)
    else:
        stored.lose(write.places, run.region.remedy.at if run.region and not write.scatter else UNTRACEABLE)


def _window_of(run: Run, high: int) -> int:
    """The high word of a generic address, but for a carry. It stays a term if it may be in several spaces."""
    terms = run.terms
    if not terms.taint(high) & Taint.WINDOW:
        return 0
    tainted = [term for term in terms.parts([high]) if terms.taint(term) & Taint.WINDOW]
    operands = {each for term in tainted for each in terms.operands(term)}
    if len(windows := operands & {SHARED_WINDOW, LOCAL_WINDOW}) == 1 and not any(
        map(terms.is_choice, tainted)
    ):
        return windows.pop()
    pointers = (each for each in operands.difference(tainted) if each >= TERM and not terms.is_truth(each))
    return terms.substituted([high], dict.fromkeys(pointers, 0))[0]


def _runs_of(mask: int, size: int) -> list[range]:
    groups = (list(group) for is_used, group in groupby(range(size), lambda at: mask >> at & 1) if is_used)
    return [range(group[0], group[-1] + 1) for group in groups]


PREPARERS: dict[str, Preparer] = {
    **dict.fromkeys(("LD", "LDG", "LDS", "LDL"), _Load),
    **dict.fromkeys(("ST", "STG", "STS", "STL"), _Store),
    **dict.fromkeys(("ATOM", "ATOMG", "ATOMS", "REDG"), _Atomic),
    **dict.fromkeys(("LDSM", "STSM"), _tiles),
}

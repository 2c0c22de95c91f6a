"""What to execute of a kernel, and how closely."""

import functools
import operator
from collections.abc import Set

from sass2mlir.contracts.concurrency.findings import CHECKS, Wish
from sass2mlir.contracts.concurrency.slices.exposure import stores_before
from sass2mlir.contracts.concurrency.slices.paths import Paths
from sass2mlir.contracts.concurrency.slices.roles import ASYNC_PROXY, STORES, Role, Roles, is_init
from sass2mlir.contracts.concurrency.slices.slicing import slice_of
from sass2mlir.kernel.transfers import Way

_PLAIN_BRANCHES = (Way.BRANCH, Way.TABLE, Way.NAMES)


class Plan:
    def __init__(self, roles: Roles, paths: Paths, granted: Set[Wish], decides_all: bool = False) -> None:
        """A plan that decides all follows one input exactly, and cannot speak for many."""
        self.roles, self.paths, self.granted, self.decides_all = roles, paths, granted, decides_all
        self.slice = slice_of(
            roles, paths, range(CHECKS.at, len(roles.of)) if decides_all else {wish.at for wish in granted}
        )
        needed = {roles.operations[index].opcode for index in self.slice.fruitful - roles.spills.keys()}
        generic = {"LD"} if roles.has_windows else set()
        self.follows_shared, self.follows_local = (bool(needed & {each, *generic}) for each in ("LDS", "LDL"))
        self.may_pass_orders = self.follows_shared and "SYNCS" in roles.opcodes  # from a producer
        self.follows_votes = "B2R" in needed
        self.has_async_proxy = not roles.opcodes.isdisjoint(ASYNC_PROXY) or any(
            map(is_init, roles.operations)
        )
        self.follows_checks = decides_all or CHECKS in granted
        self.stores_before = functools.cache(functools.partial(stores_before, roles))
        self.polls = functools.cache(self._polls)
        self.inside = functools.cache(self.slice.inside)
        self.may_go_both_ways = functools.cache(self._may_go_both_ways)
        self.only_computes = functools.cache(self._only_computes)

    def alike(self, wishes: Set[Wish]) -> set[Wish]:
        """For all the stores of the same kinds as those wished for. One search may learn of only one."""
        operations = self.roles.operations
        kinds = {operations[at][:2] for at, _ in wishes if at >= 0 and operations[at].opcode in STORES}
        return {Wish(index) for index, operation in enumerate(operations) if operation[:2] in kinds}

    def is_check(self, index: int) -> bool:
        return self.follows_checks and index in self.paths.checks

    def _polls(self, index: int) -> bool:
        """Whether only this access can end a loop, as with a lock or a flag that has its fences."""
        block, operations = self.paths.outline.block_of[index], self.roles.operations
        if "MEMBAR" not in self.roles.opcodes or index not in self.slice.fruitful:
            return False
        for loop in (
            self.inside(each) for each in self.paths.deciders[block] if each in self.paths.between(each)
        ):
            written = functools.reduce(operator.or_, map(self.roles.writes, loop))
            is_stateless = any(not self.slice.live[at] & written for at in loop)
            if is_stateless and not any(
                self.roles.of[at] is Role.PROTOCOL or "CAST" in operations[at].modifiers for at in loop
            ):
                return True
        return False

    def _may_go_both_ways(self, index: int) -> bool:
        """Whether the sides of a branch only access memory, so that each can run under its condition."""
        outline = self.paths.outline
        block = outline.block_of[index]
        if self.decides_all or Wish(index) in self.granted or not self.paths.is_branch(index):
            return False
        is_closed = self.paths.join[block] != self.paths.end or block in outline.body(0)
        return is_closed and all(map(self._may_be_walked, (index, *self.inside(block))))

    def _may_be_walked(self, index: int) -> bool:
        outline, operation = self.paths.outline, self.roles.operations[index]
        if (transfer := outline.transfers.get(index)) is None:
            return self.roles.of[index] is not Role.PROTOCOL
        if transfer.way is Way.END:
            return outline.block_of[index] in outline.body(0) or operation.opcode == "BPT"
        if transfer.way in (Way.CALL, Way.RETURN):
            callees = outline.callees.get(outline.block_of[index], ())
            is_recursive = any(outline.block_of[index] in self.paths.routine_blocks(each) for each in callees)
            return not (transfer.falls_through or is_recursive) and (
                bool(callees) or transfer.way is Way.RETURN
            )
        return transfer.way in _PLAIN_BRANCHES and "ANY" not in operation.modifiers

    def _only_computes(self, block: int) -> bool:
        """Between a branch and its join."""
        return all(self.roles.of[index] < Role.ORDER for index in self.inside(block))

"""What to execute of a kernel, and how closely."""

import functools
from collections.abc import Set

from sass2mlir.contracts.concurrency.findings import FLOATS, Wish
from sass2mlir.contracts.concurrency.slices.paths import Paths
from sass2mlir.contracts.concurrency.slices.roles import ASYNC_PROXY, Role, Roles
from sass2mlir.contracts.concurrency.slices.slicing import slice_of
from sass2mlir.kernel.transfers import Way

_PLAIN_BRANCHES = (Way.BRANCH, Way.TABLE, Way.END)


class Plan:
    def __init__(self, roles: Roles, paths: Paths, granted: Set[Wish], decides_all: bool = False) -> None:
        """A plan that decides all follows one input exactly, and cannot speak for many."""
        self.roles, self.paths, self.granted, self.decides_all = roles, paths, granted, decides_all
        self.slice = slice_of(
            roles, paths, range(FLOATS.at, len(roles.of)) if decides_all else {wish.at for wish in granted}
        )
        needed = {roles.operations[index].opcode for index in self.slice.fruitful}
        generic = {"LD"} if roles.has_windows else set()
        self.follows_shared, self.follows_local = (bool(needed & {each, *generic}) for each in ("LDS", "LDL"))
        self.follows_votes = "B2R" in needed
        self.has_async_proxy = not roles.opcodes.isdisjoint(ASYNC_PROXY)
        self.inside = functools.cache(self.slice.inside)
        self.may_go_both_ways = functools.cache(self._may_go_both_ways)

    def _may_go_both_ways(self, index: int) -> bool:
        """Whether the sides of a branch only access memory, so that each can run under its condition."""
        outline = self.paths.outline
        block = outline.block_of[index]
        if self.decides_all or Wish(index) in self.granted or not self.paths.is_branch(index):
            return False
        for each in (index, *self.inside(block)):
            transfer, operation = outline.transfers.get(each), self.roles.operations[each]
            is_plain = transfer is None or transfer.way is Way.NAMES or transfer.way in _PLAIN_BRANCHES
            if (
                self.roles.of[each] is Role.PROTOCOL
                or not is_plain
                or (transfer and "ANY" in operation.modifiers)
            ):
                return False
        return self.paths.join[block] != self.paths.end or block in outline.body(0)

"""Allocations as the buffers of a launch file."""

import itertools
import re
from collections.abc import Iterable

from sass2mlir.launch.model import Buffer, Element, Fill
from sass2mlir.runtime.capturing.allocations import Allocation, Allocations
from sass2mlir.runtime.capturing.views import View

_MAX_NAME = 100  # a name is also a file's


class Buffers:
    def __init__(self, allocations: Allocations, views: Iterable[View]) -> None:
        self.find, self._is_held = allocations.find, allocations.is_held
        self.allocations: dict[str, Allocation] = {}  # of the buffers given out, by name
        self._buffers: dict[Allocation, Buffer] = {}
        self._views: dict[Allocation | None, View] = {}
        views = tuple(views)
        for view in views:
            if view.whole:
                allocations.add_unless_known(view.whole)
        for view in views:
            self._views.setdefault(self.find(view.address), view)

    def temporaries(self) -> set[str]:
        """Of those given out."""
        fresh = {name: each for name, each in self.allocations.items() if each.is_fresh}
        return {name for name, each in fresh.items() if each not in self._views and not self._is_held(each)}

    def over(self, allocation: Allocation, element: Element = Element.U8) -> Buffer:
        """`element` counts if no array tells the type. The contents are for the caller to fill in."""
        if allocation not in self._buffers:
            if view := self._views.get(allocation):
                stem, element = re.sub(r"[^\w.-]", "_", view.name, flags=re.ASCII)[-_MAX_NAME:], view.element
                names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            else:
                stem = "temporary" if allocation.is_fresh else "buffer"
                names = itertools.chain(f"{stem}{number}" for number in itertools.count())
            name = next(name for name in names if name and name not in self.allocations)
            element = Element.U8 if allocation.size % element.size else element
            self.allocations[name] = allocation
            self._buffers[allocation] = Buffer(name, element, allocation.size // element.size, Fill.ZERO)
        return self._buffers[allocation]

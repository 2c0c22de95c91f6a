"""Private copies of a call's tensors, through which a graph works on others than it was captured with."""

import itertools
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sass2mlir.errors import BadInputError
from sass2mlir.live.arguments import Leaves, is_on_gpu

_MAX_DEPTH = 6  # of the containers in a result


class Staging:
    def __init__(self, tensors: Leaves) -> None:
        self._torch = sys.modules["torch"]
        with self._torch.inference_mode(False):  # in that mode they would not count their versions
            self.copies = {
                name: each.new_empty_strided(each.shape, each.stride()) for name, each in tensors.items()
            }
        for name, tensor in tensors.items():
            self._copy(self.copies[name], tensor)
        self._versions = {name: copy._version for name, copy in self.copies.items()}
        self._storages = set(map(_storage, self.copies.values()))

    def restore(self, tensors: Leaves) -> set[str]:
        """Give the tensors that were copied their old contents again. Returns those that had lost them."""
        changed = {name for name, each in tensors.items() if not _is_same(each, self.copies[name])}
        for name in changed:
            self._copy(tensors[name], self.copies[name])
        return changed

    def written_by_operators(self) -> set[str]:
        """The copies that PyTorch has seen updated in place."""
        return {name for name, copy in self.copies.items() if copy._version != self._versions[name]}

    def copy_in(self, tensors: Leaves, written: Collection[str]) -> None:
        for first, second in itertools.permutations(tensors, 2) if written else ():
            if first in written and _overlap(tensors[first], tensors[second]):
                raise BadInputError(f"the argument {first} may be written, and shares memory with {second}")
        # An earlier result may be a view of one of the copies, which are about to change.
        sources = {
            name: each.clone() if _storage(each) in self._storages else each for name, each in tensors.items()
        }
        for name, source in sources.items():
            self._copy(self.copies[name], source)

    def copy_out(self, tensors: Leaves, written: Collection[str], result: object) -> None:
        """An earlier result that came back as an argument holds the new result by now, and keeps that."""
        reused = self._storages.union(map(_storage, _tensors_in(result, _MAX_DEPTH))) if written else ()
        for name in written:
            if _storage(tensors[name]) not in reused:
                self._copy(tensors[name], self.copies[name])

    def _copy(self, destination: Any, source: Any) -> None:
        """Unseen by autograd, and once for each element that `expand` has repeated."""
        once = tuple(slice(1 if stride == 0 else None) for stride in destination.stride())
        with self._torch.inference_mode():
            destination.data[once].copy_(source.data[once])


def _is_same(first: Any, second: Any) -> bool:
    """By their bits, since NaN != NaN and 0.0 == -0.0."""
    torch = sys.modules["torch"]
    flat = (each.detach().resolve_conj().resolve_neg().flatten() for each in (first, second))
    return bool(
        torch.equal(*(each.clone(memory_format=torch.contiguous_format).view(torch.uint8) for each in flat))
    )


def _storage(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _overlap(first: Any, second: Any) -> bool:
    a, b = _span(first), _span(second)
    return max(a.start, b.start) < min(a.stop, b.stop)


def _span(tensor: Any) -> range:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return range(
        tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size() * bool(tensor.numel())
    )


def _tensors_in(value: Any, depth: int) -> Iterator[Any]:
    if is_on_gpu(value):
        yield value
    elif depth:
        members = value if isinstance(value, Mapping | list | tuple) else getattr(value, "__dict__", ())
        for member in members.values() if isinstance(members, Mapping) else members:
            yield from _tensors_in(member, depth - 1)

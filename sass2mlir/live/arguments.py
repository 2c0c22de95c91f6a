"""A call's arguments by name, and whether those of another call fit the graph that they were captured in."""

import inspect
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from sass2mlir.errors import BadInputError

Leaves = dict[str, Any]  # by names such as `q` and `cache[0]['k']`


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_on_gpu(value: Any) -> bool:
    return is_tensor(value) and value.device.type == "cuda"


def mapped(change: Callable[[str, Any], Any], name: str, value: Any) -> Any:
    """The value, with `change` applied to whatever is not a list, a tuple or a dictionary."""
    if type(value) is dict:
        return {key: mapped(change, f"{name}[{key!r}]", item) for key, item in value.items()}
    if type(value) in (list, tuple) or (isinstance(value, tuple) and hasattr(value, "_make")):
        items = [mapped(change, f"{name}[{index}]", item) for index, item in enumerate(value)]
        return getattr(value, "_make", type(value))(items)
    return change(name, value)


class Example:
    """The arguments that a callable was captured with."""

    def __init__(self, fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._names = _positional_names(fn)
        self._args, self._kwargs = args, kwargs
        self.leaves = self._leaves(args, kwargs)
        self.tensors = {name: value for name, value in self.leaves.items() if is_on_gpu(value)}
        self._traits = {name: _traits(name, value) for name, value in self.leaves.items()}

    def with_leaves(self, leaves: Leaves) -> tuple[list[Any], dict[str, Any]]:
        """The arguments, with these in the places of their namesakes."""
        return self._mapped(leaves.get, self._args, self._kwargs)

    def tensors_of(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Leaves:
        """Raises BadInputError unless only the addresses and contents of GPU tensors are new."""
        leaves = self._leaves(args, kwargs)
        if odd := sorted(leaves.keys() ^ self.leaves.keys()):
            cause = "is missing" if odd[0] in self.leaves else "was not given to optimize"
            raise BadInputError(f"the argument {odd[0]} {cause}")
        for name, value in leaves.items():
            old, new = self._traits[name], _traits(name, value)
            if trait := next((trait for trait in old if old[trait] != new.get(trait)), None):
                found, expected = _shown(new.get(trait)), _shown(old[trait])
                raise BadInputError(
                    f"the argument {name} has the {trait} {found}, and the graph was captured with {expected}"
                )
        return {name: leaves[name] for name in self.tensors}

    def _leaves(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Leaves:
        leaves: Leaves = {}
        self._mapped(leaves.__setitem__, args, kwargs)
        return leaves

    def _mapped(
        self, change: Callable[[str, Any], Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        names = [*self._names, *(f"args[{index}]" for index in range(len(self._names), len(args)))]
        if twice := kwargs.keys() & names[: len(args)]:
            raise BadInputError(f"the argument {min(twice)} is given twice")
        return (
            [mapped(change, name, value) for name, value in zip(names, args, strict=False)],
            {name: mapped(change, name, value) for name, value in kwargs.items()},
        )


def _positional_names(fn: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(getattr(fn, "forward", fn)).parameters.values()
    except (TypeError, ValueError):  # a built-in
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _traits(name: str, value: Any) -> dict[str, object]:
    """All that must stay as it is. A graph has values on the host built in, so their contents count."""
    if is_tensor(value):
        return dict(_tensor_traits(name, value))
    if isinstance(value, np.ndarray):
        return {"type": "ndarray", "dtype": value.dtype, "shape": value.shape, "contents": value.tobytes()}
    if isinstance(value, Number | np.generic):  # by its text, since NaN != NaN and 0.0 == -0.0
        return {"type": type(value).__name__, "value": _Text(repr(value))}
    settings = getattr(value, "__dict__", {}).items()  # of a configuration, say, that is changed in place
    return {"type": type(value).__name__, "value": _Object(value)} | {
        f"attribute {key} =": _Text(repr(each))
        for key, each in settings
        if isinstance(each, Number | str | None)
    }


def _tensor_traits(name: str, tensor: Any) -> Iterator[tuple[str, object]]:
    torch = sys.modules["torch"]
    if (
        type(tensor) not in (torch.Tensor, torch.nn.Parameter)
        or tensor.layout != torch.strided
        or tensor.is_nested
    ):
        raise BadInputError(f"the argument {name} is not a plain dense tensor")
    yield from (("type", "Tensor"), ("device", _Text(tensor.device)), ("dtype", tensor.dtype))
    yield "shape", tuple(tensor.shape)
    # A stride that is never taken may be anything.
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    yield "strides", tuple(stride if size > 1 else 0 for size, stride in steps)
    yield "conjugate and negative bits", (tensor.is_conj(), tensor.is_neg())
    if not is_on_gpu(tensor):
        yield "contents", _Text(tensor.tolist())


class _Text(str):
    __repr__ = str.__str__


class _Object:
    """Equal by identity, or by value if it is of an unchanging kind, as being hashable shows."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Object):
            return False
        mine, its = self._value, other._value
        return mine is its or (type(mine).__hash__ is not None and (mine == its) is True)

    def __repr__(self) -> str:
        return repr(self._value)


def _shown(trait: object) -> str:
    return reprlib.repr(trait) if isinstance(trait, bytes | _Text) else repr(trait).partition("\n")[0][:80]

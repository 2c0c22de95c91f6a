"""The arrays that a call can be seen to use, which give buffers their names and element types."""

import contextlib
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sass2mlir.launch.model import Element
from sass2mlir.runtime.capturing.allocations import Allocation

_MAX_DEPTH = 4  # of lists and dictionaries
_MAX_ITEMS = 4096  # of each: a global list may be a whole data set
_ELEMENTS = {
    **{f"{kind}{bits}": Element(f"{kind[0]}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": Element(f"f{bits}") for bits in (16, 32, 64)},
    **{f"complex{2 * bits}": Element(f"f{bits}") for bits in (16, 32, 64)},
    "bfloat16": Element.BF16,
}


@dataclass(frozen=True, slots=True)
class View:
    name: str
    address: int
    element: Element
    whole: Allocation | None  # the memory that it is a view of, if no allocator tells
    array: object = field(repr=False)  # held, so that the graph's pointers stay valid


def views_of(fn: Callable[..., Any], args: tuple[Any, ...], result: object) -> tuple[View, ...]:
    """Arguments come first, so that a tensor that is updated in place keeps its name."""
    named = [*_arguments(fn, args), ("result", result), *_surroundings(fn)]
    return tuple(view for name, value in named for view in _views(name, value, _MAX_DEPTH))


def _arguments(fn: Callable[..., Any], args: tuple[Any, ...]) -> Iterator[tuple[str, object]]:
    if isinstance(fn, functools.partial):
        yield from _arguments(fn.func, (*fn.args, *args))
        yield from fn.keywords.items()
        return
    try:
        yield from inspect.signature(fn).bind_partial(*args).arguments.items()
    except (TypeError, ValueError):
        yield "args", args


def _surroundings(fn: Callable[..., Any]) -> Iterator[tuple[str, object]]:
    while isinstance(fn, functools.partial):
        fn = fn.func
    yield "", getattr(fn, "__self__", fn)
    with contextlib.suppress(TypeError, ValueError):
        variables = inspect.getclosurevars(inspect.unwrap(fn))
        yield from {**variables.globals, **variables.nonlocals}.items()


def _views(name: str, value: Any, depth: int) -> Iterator[View]:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor):
        with contextlib.suppress(RuntimeError):  # a sparse tensor, for one, has no address
            if value.is_cuda:
                yield View(name, value.data_ptr(), _element(value.dtype), None, value)
    elif cupy and isinstance(value, cupy.ndarray):
        base = value if value.base is None else value.base
        is_dense = base.flags.c_contiguous or base.flags.f_contiguous
        whole = Allocation(base.data.ptr, base.nbytes) if is_dense else None
        yield View(name, value.data.ptr, _element(value.dtype), whole, value)
    elif depth:
        for key, item in itertools.islice(_items(value, torch), _MAX_ITEMS):
            yield from _views(f"{name}.{key}" if name else str(key), item, depth - 1)


def _items(value: Any, torch: Any) -> Iterator[tuple[object, object]]:
    if torch and isinstance(value, torch.nn.Module):
        yield from itertools.chain(value.named_parameters(), value.named_buffers())
    elif isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list | tuple):
        yield from zip(getattr(value, "_fields", itertools.count()), value, strict=False)


def _element(dtype: object) -> Element:
    """A type that launch files lack, such as bool or fp8, is saved as bytes."""
    return _ELEMENTS.get(str(dtype).removeprefix("torch."), Element.U8)

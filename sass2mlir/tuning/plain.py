"""Records to JSON values and back, led by their annotations. Unlike a pickle, reading one runs no code."""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

_T = TypeVar("_T")


def to_plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.hex()
    kind: Any = type(value)
    if fields := _fields(kind):
        return {name: to_plain(getattr(value, name)) for name in fields}
    return list(map(to_plain, value)) if isinstance(value, tuple) else value


def from_plain(kind: type[_T], plain: object) -> _T:
    """Raises ValueError if the value has another shape."""
    return typing.cast(_T, _read(kind, plain))


def _read(kind: Any, plain: object) -> object:
    if kind in (bool, int, str) and isinstance(plain, kind):
        return plain
    if kind is bytes and isinstance(plain, str):
        return bytes.fromhex(plain)
    if typing.get_origin(kind) is tuple and isinstance(plain, list):
        kinds = typing.get_args(kind)
        kinds = kinds[:1] * len(plain) if kinds[-1] is ... else kinds
        return tuple(_read(*pair) for pair in zip(kinds, plain, strict=True))
    if (fields := _fields(kind)) and isinstance(plain, dict) and plain.keys() == fields.keys():
        return kind(**{name: _read(field, plain[name]) for name, field in fields.items()})
    raise ValueError(f"expected {kind.__name__.strip('_').lower()}, found {plain!r:.40}")


@functools.cache
def _fields(kind: Any) -> Mapping[str, Any]:
    is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    return typing.get_type_hints(kind) if is_record else {}

"""The text of a control code, as the `control` attribute holds it."""

import functools

from sass2mlir.errors import BadInputError
from sass2mlir.isa.control import MAX_STALL, SCOREBOARDS, Control

_REUSE_SLOTS = 4
_LARGEST = {
    "stall": MAX_STALL,
    "write": SCOREBOARDS,  # the field can hold a 6, which is for the contracts to judge
    "read": SCOREBOARDS,
    "wait": SCOREBOARDS - 1,
    "reuse": _REUSE_SLOTS - 1,
    "monitor": 3,
}
_SETS = ("wait", "reuse")


def spell_control(control: Control) -> str:
    """As in `stall=2 yield write=0 wait=1,3`. A field that is not set is left out."""
    fields = {
        "write": control.write_scoreboard,
        "read": control.read_scoreboard,
        "wait": _members(control.wait),
        "reuse": _members(control.reuse),
        "monitor": control.monitor or None,
    }
    rest = "".join(f" {name}={value}" for name, value in fields.items() if value is not None)
    return f"stall={control.stall}{' yield' * control.yields}{rest}"


@functools.lru_cache(maxsize=1 << 14)
def parse_control(code: str) -> Control:
    items = code.split()
    fields = [_parse_field(item) for item in items if item != "yield"]
    value = dict(fields)
    if "stall" not in value or len(value) != len(fields):
        raise BadInputError(f"control code {code!r} must give a stall, and no field twice")
    boards = value.get("write"), value.get("read")
    flags = (value.get(name, 0) for name in ("wait", "reuse", "monitor"))
    return Control(value["stall"], "yield" in items, *boards, *flags)


def _members(mask: int) -> str | None:
    return ",".join(str(bit) for bit in range(mask.bit_length()) if mask >> bit & 1) or None


def _parse_field(item: str) -> tuple[str, int]:
    name, _, value = item.partition("=")
    if name not in _LARGEST:
        raise BadInputError(f"unknown control field {name!r}: use yield, {', '.join(_LARGEST)}")
    numbers = set(value.split(",")) if name in _SETS else {value}
    if not numbers <= {str(number) for number in range(_LARGEST[name] + 1)}:
        raise BadInputError(f"control field {item!r} must lie between 0 and {_LARGEST[name]}")
    return name, sum(1 << int(bit) for bit in numbers) if name in _SETS else int(value)

"""The passes by name, and how a command line names them."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from sass2mlir.errors import BadInputError
from sass2mlir.ir.drafters import Drafter
from sass2mlir.ir.passes import Pass
from sass2mlir.ir.replacers import Replacer
from sass2mlir.kernel.numerics import Grant, Numerics
from sass2mlir.passes.copies import Copies
from sass2mlir.passes.dce import Dce
from sass2mlir.passes.fma import Fma
from sass2mlir.passes.forward_loads import ForwardLoads
from sass2mlir.passes.ftz import Ftz
from sass2mlir.passes.full_tile import FullTile
from sass2mlir.passes.fuse import Fuse
from sass2mlir.passes.identity import Identity
from sass2mlir.passes.pad import Pad
from sass2mlir.passes.reencode import Reencode
from sass2mlir.passes.regalloc import Regalloc
from sass2mlir.passes.rename import Rename
from sass2mlir.passes.resched import Resched
from sass2mlir.passes.retile import Retile
from sass2mlir.passes.schedule import Schedule
from sass2mlir.passes.serialize import Serialize
from sass2mlir.passes.shuffle import Shuffle
from sass2mlir.pipeline.transaction import Plan

PASSES: dict[str, type[Pass] | type[Drafter]] = {
    kind.name: kind
    for kind in (
        Fma,
        Ftz,
        Copies,
        Dce,
        FullTile,
        ForwardLoads,
        Identity,
        Schedule,
        Regalloc,
        Resched,
        Serialize,
        Reencode,
        Pad,
        Shuffle,
        Rename,
    )
}
# These change how the output must be launched, so `rewrite` applies one only when it is named.
REPLACERS: dict[str, type[Replacer]] = {Retile.name: Retile}

# What `rewrite` applies unless told otherwise, so far as the policy allows.
DEFAULT_PIPELINE: tuple[Pass, ...] = (
    Ftz(),  # first, since it frees registers and predicates, which `fma` may need
    Fma(),
    Dce(),
)
# These follow where the others have thinned a kernel out. On code as ptxas left it they gain too seldom.
FOLLOW_UPS: tuple[Pass, ...] = (
    Copies(),  # the moves that ptxas made to relieve registers that are now free
    Schedule(),
)

_Step: TypeAlias = Pass | Drafter | Replacer | Fuse
_PASS = re.compile(r"\s*([\w-]+)\s*(?:\{([^{}]*)\})?\s*")


def every_pass() -> Mapping[str, type[_Step]]:
    return {**REPLACERS, Fuse.name: Fuse, **PASSES}


def parse_passes(text: str) -> tuple[_Step, ...]:
    """Read `pad{seed=3 every=5},dce`."""
    steps = tuple(_parse_pass(item) for item in re.split(r",(?![^{}]*\})", text))
    for name in (*REPLACERS, Fuse.name):
        if sum(step.name == name for step in steps) > 1:
            raise BadInputError(f"pass {name} is named twice, and a launch can be replaced only once")
    return steps


def _parse_pass(text: str) -> _Step:
    match = _PASS.fullmatch(text)
    if not match:
        raise BadInputError(f"cannot read the pass '{text}': write NAME or NAME{{OPTION=VALUE ...}}")
    name, settings = match[1], (match[2] or "").replace(",", " ").split()
    if name not in (kinds := every_pass()):
        raise BadInputError(f"unknown pass '{name}': choose from {', '.join(kinds)}")
    known = {field.name: field.default for field in dataclasses.fields(kinds[name])}
    options: dict[str, Any] = {}
    for key, _, value in (setting.partition("=") for setting in settings):
        if key not in known:
            raise BadInputError(f"pass {name} has no option '{key}': it has {', '.join(known) or 'none'}")
        if key in options:
            raise BadInputError(f"pass {name} is given the option '{key}' twice")
        try:
            options[key] = value if isinstance(known[key], str) else int(value, 0)
        except ValueError:
            raise BadInputError(f"option '{key}' of pass {name} takes an integer, not '{value}'") from None
    return kinds[name](**options)


def parse_numerics(text: str) -> Numerics:
    names = [name.strip() for name in text.split(",")]
    choices = ["exact", *Grant]
    for name in names:
        if name not in choices:
            raise BadInputError(f"unknown numerical policy '{name}': choose from {', '.join(choices)}")
    if "exact" in names and len(set(names)) > 1:
        raise BadInputError("the policy 'exact' grants nothing, so it cannot stand beside another")
    return frozenset(Grant(name) for name in names if name != "exact")


def default_passes(numerics: Numerics) -> tuple[tuple[Pass, ...], tuple[Pass, ...]]:
    """The default passes that the policy allows, and those that it withholds."""
    allowed = tuple(step for step in DEFAULT_PIPELINE if step.needs is None or step.needs in numerics)
    return allowed, tuple(step for step in DEFAULT_PIPELINE if step not in allowed)


def plan_for(passes: str | None, numerics: str, assume_noalias: bool = False) -> Plan:
    """Without `passes`, the default ones that the policy allows."""
    granted = parse_numerics(numerics)
    if passes is not None:
        steps = parse_passes(passes)
        fusion = next((step for step in steps if isinstance(step, Fuse)), None)
        others = tuple(step for step in steps if not isinstance(step, Fuse))
        return Plan(others, granted, assumes_noalias=assume_noalias, fusion=fusion)
    allowed, withheld = default_passes(granted)
    return Plan(allowed, granted, withheld, FOLLOW_UPS)

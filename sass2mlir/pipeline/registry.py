"""The passes by name, and how a command line names them."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from sass2mlir.authoring.defining import KernelPass
from sass2mlir.authoring.plugins import installed, installed_pass, passes_in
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
from sass2mlir.passes.timers import Timers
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

_Step: TypeAlias = Pass | Drafter | Replacer | Fuse | Timers
Passes: TypeAlias = str | KernelPass | Sequence["Passes"]
_TRUTHS = {"0": False, "1": True, "false": False, "true": True}
_READERS: dict[type, tuple[str, Callable[[str], object]]] = {
    str: ("a word", str),
    int: ("an integer", lambda text: int(text, 0)),
    float: ("a number", float),
    bool: ("true or false", lambda text: _TRUTHS[text.lower()]),
}
_PASS = re.compile(r"\s*([\w-]+)\s*(?:\{([^{}]*)\})?\s*")


def every_pass(plugged: Iterable[KernelPass] = ()) -> Mapping[str, type[_Step]]:
    """Ours, and these. Those of installed packages are loaded only when they are named."""
    kinds: dict[str, type[_Step]] = {**REPLACERS, Fuse.name: Fuse, **PASSES, Timers.name: Timers}
    for step in plugged:
        if kinds.setdefault(step.name, type(step)) is not type(step):
            raise BadInputError(f"two passes are named '{step.name}'")
    return kinds


def kind_of(name: str, plugged: Iterable[KernelPass] = ()) -> type[_Step]:
    if name in (kinds := every_pass(plugged)):
        return kinds[name]
    if name in installed():
        return type(installed_pass(name))
    raise BadInputError(f"unknown pass '{name}': choose from {', '.join({**kinds, **installed()})}")


def parse_passes(passes: Passes, plugged: Sequence[KernelPass] = ()) -> tuple[_Step, ...]:
    """Read `pad{seed=3 every=5},dce`."""
    steps = tuple(_steps_in(passes, plugged))
    for name in (*REPLACERS, Fuse.name):
        if sum(step.name == name for step in steps) > 1:
            raise BadInputError(f"pass {name} is named twice, and a launch can be replaced only once")
    if any(isinstance(step, Timers) for step in steps[:-1]):
        raise BadInputError("timers must be the last pass, and takes all its regions at once, joined by +")
    return steps


def _steps_in(passes: Passes, plugged: Sequence[KernelPass]) -> Iterator[_Step]:
    if isinstance(passes, KernelPass):
        yield passes
    elif isinstance(passes, str):
        yield from (_parse_pass(item, plugged) for item in re.split(r",(?![^{}]*\})", passes))
    elif isinstance(passes, Sequence):
        yield from (step for each in passes for step in _steps_in(each, plugged))
    else:
        raise BadInputError(f"{passes!r} is no pass: give a name, or a function under @kernel_pass")


def _parse_pass(text: str, plugged: Sequence[KernelPass]) -> _Step:
    match = _PASS.fullmatch(text)
    if not match and text.endswith(".py"):
        raise BadInputError(f"--passes takes names: load a file with --plugin {text}")
    if not match:
        raise BadInputError(f"cannot read the pass '{text}': write NAME or NAME{{OPTION=VALUE ...}}")
    name, settings = match[1], (match[2] or "").replace(",", " ").split()
    kind = kind_of(name, plugged)
    known = {field.name: field.default for field in dataclasses.fields(kind)}
    options: dict[str, Any] = {}
    for key, _, value in (setting.partition("=") for setting in settings):
        if key not in known:
            raise BadInputError(f"pass {name} has no option '{key}': it has {', '.join(known) or 'none'}")
        if key in options:
            raise BadInputError(f"pass {name} is given the option '{key}' twice")
        wanted, read = _READERS[type(known[key])]
        try:
            options[key] = read(value)
        except (KeyError, ValueError):
            raise BadInputError(f"option '{key}' of pass {name} takes {wanted}, not '{value}'") from None
    return kind(**options)


def parse_numerics(text: str) -> Numerics:
    if not isinstance(text, str):
        raise BadInputError(f"a numerical policy is text, such as 'contract,ftz', and not {text!r}")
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


def plan_for(
    passes: Passes | None,
    numerics: str,
    assume_noalias: bool = False,
    plugins: Iterable[Path] = (),
    max_edits: int | None = None,
) -> Plan:
    """Without `passes`, those of the plug-ins, or else the default ones that the policy allows."""
    granted, plugged = parse_numerics(numerics), passes_in(plugins)
    if passes is None and not plugged:
        allowed, withheld = default_passes(granted)
        return Plan(allowed, granted, withheld, FOLLOW_UPS, max_edits=max_edits)
    every_pass(plugged)  # a clash of names is an error whether or not they are used
    steps = parse_passes(plugged if passes is None else passes, plugged)
    fusion = next((step for step in steps if isinstance(step, Fuse)), None)
    if fusion and max_edits is not None:
        raise BadInputError("edits are counted within one kernel, and fuse spans several")
    timers = next((step for step in steps if isinstance(step, Timers)), None)
    others = tuple(step for step in steps if not isinstance(step, Fuse | Timers))
    return Plan(
        others, granted, assumes_noalias=assume_noalias, fusion=fusion, max_edits=max_edits, timers=timers
    )

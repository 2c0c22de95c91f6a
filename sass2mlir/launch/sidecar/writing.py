"""Write a sidecar that `read_sidecar` reads back as it was."""

import json
from dataclasses import asdict
from typing import assert_never

from sass2mlir.launch.sidecar import model
from sass2mlir.launch.sidecar.model import KEPT, VERSION, Area, Same
from sass2mlir.launch.writing import describe_map

_Object = dict[str, object]
_WIDTH = 110


def sidecar_bytes(sidecar: model.Sidecar) -> bytes:
    document = {
        "version": VERSION,
        "source": {"sha256": sidecar.source},
        "output": {"sha256": sidecar.output},
        "numerics": sidecar.numerics,
        "bindings": list(map(describe_binding, sidecar.bindings)),
    }
    return f"{_folded(document)}\n".encode()


def _folded(value: object, indent: str = "") -> str:
    """JSON for people: what fits on a line stays on one."""
    line, inner = json.dumps(value), f"{indent} "
    if len(indent + line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        members = [f"{json.dumps(key)}: {_folded(member, inner)}" for key, member in value.items()]
    else:
        members = [_folded(item, inner) for item in value]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(members) + f"\n{indent}{line[-1]}"


def describe_binding(binding: model.Binding) -> _Object:
    return {
        "sources": [
            {"kernel": each.kernel, "parameters": [parameter._asdict() for parameter in each.parameters]}
            for each in binding.sources
        ],
        "domain": list(map(describe_condition, binding.domain)),
        **({"workspace": list(map(asdict, binding.workspace))} if binding.workspace else {}),
        **({"dead": list(map(_region, binding.dead))} if binding.dead else {}),
        "launches": KEPT if binding.launches is None else list(map(_launch, binding.launches)),
    }


def _base(base: model.Base) -> _Object:
    if isinstance(base, Area):
        return {"workspace": base.name}
    return {key: value for key, value in asdict(base).items() if value or key == "parameter"}


def _region(region: model.Region) -> _Object:
    return {"base": _base(region.base), "start": region.start, "size": region.size}


def describe_condition(condition: model.Condition) -> _Object:
    match condition:
        case model.OneOf(measure, values, launch):
            return {measure: values, "launch": launch}
        case model.Holds(place, data):
            return {"holds": _base(place), "bytes": data.hex()}
        case model.NotNull(place):
            return {"not_null": _base(place)}
        case model.Aligned(place, multiple):
            return {"aligned": _base(place), "to": multiple}
        case model.Equal(first, second, size):
            return {"equal": [_base(first), _base(second)], "size": size}
        case model.Disjoint(first, second):
            return {"disjoint": [_region(first), _region(second)]}
        case _:
            assert_never(condition)


def _launch(new: model.NewLaunch) -> _Object:
    return {
        "kernel": new.kernel,
        **{
            key: asdict(size) if isinstance(size, Same) else size
            for key, size in new.sizes.items()
            if size is not None
        },
        "resets": [_region(reset.region) | {"byte": reset.byte} for reset in new.resets],
        "parameters": [{"offset": p.offset, "pieces": list(map(_piece, p.pieces))} for p in new.parameters],
        **({"varied": new.varied} if new.varied else {}),
        **({"timers": {"base": _base(new.timers.area), "regions": new.timers.regions}} if new.timers else {}),
    }


def _piece(piece: model.Piece) -> _Object:
    if isinstance(piece, bytes):
        return {"bytes": piece.hex()}
    if isinstance(piece, model.Copy):
        return {"copy": _base(piece.place), "size": piece.size}
    if isinstance(piece, Area):
        return _base(piece)
    return {"tensor_map": {"start": piece.start} | describe_map(piece.map), "base": _base(piece.base)}

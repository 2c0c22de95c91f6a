"""Read a sidecar. What it does not know, it refuses: an ignored key could be a condition or a reset."""

import enum
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from sass2mlir.binary.attributes import Parameter
from sass2mlir.errors import BadInputError
from sass2mlir.launch import file as limits
from sass2mlir.launch.document import Node, parse_document, read_document
from sass2mlir.launch.file import read_dimensions, read_group, read_hexadecimal
from sass2mlir.launch.model import Dimensions
from sass2mlir.launch.sidecar import model
from sass2mlir.launch.sidecar.agreement import flaws
from sass2mlir.launch.sidecar.model import KEPT, VERSION, Area, Measure, Place, Region, Same
from sass2mlir.launch.sidecar.values import ALL_MEMORY
from sass2mlir.launch.tensor_file import read_tensor

_T = TypeVar("_T")
_Areas = dict[str, Area]
_MAX_SOURCES = 1024
_Grant = enum.StrEnum("_Grant", ("contract", "ftz", "reassociate"))  # as in kernel.numerics, a layer above


def read_sidecar(path: str | Path) -> model.Sidecar:
    return _sidecar(read_document(Path(path), "sidecar"), str(path))


def parse_sidecar(data: bytes) -> model.Sidecar:
    return _sidecar(parse_document(data, Path(model.UNNAMED), "sidecar"), model.UNNAMED)


def _sidecar(root: Node, name: str) -> model.Sidecar:
    root.require_version(VERSION)
    fields = root.fields(("version", "source", "output", "numerics", "bindings"))
    return model.Sidecar(
        _digest(fields["source"]),
        _digest(fields["output"]),
        tuple(item.choice(_Grant).value for item in fields["numerics"].items()),
        tuple(map(_binding, fields["bindings"].items())),
        name,
    )


def is_launch_file(path: Path) -> bool:
    try:
        return read_document(path).members().keys() == {"version", "launches"}
    except BadInputError:
        return False


def _digest(node: Node) -> str:
    digest = node.fields(("sha256",))["sha256"]
    if not re.fullmatch("[0-9a-fA-F]{64}", digest.text()):
        digest.expected("64 hexadecimal digits")
    return digest.text().lower()


def _some(node: Node, read: Callable[[Node], _T]) -> tuple[_T, ...]:
    if not node.items():
        node.expected("at least one")
    return tuple(map(read, node.items()))


def _kind(node: Node, what: str, kinds: Collection[str]) -> str:
    found = [key for key in node.members() if key in kinds]
    if len(found) != 1:
        keys = ", ".join(node.members()) or "none"
        node.fail(f"{what} has exactly one of the keys {', '.join(kinds)}, and this has {keys[:80]!r}")
    return found[0]


def _binding(node: Node) -> model.Binding:
    fields = node.fields(("sources", "domain", "launches"), ("workspace", "dead"))
    workspace = tuple(map(_area, fields["workspace"].items())) if "workspace" in fields else ()
    areas, launches = {area.name: area for area in workspace}, fields["launches"]
    if isinstance(launches.value, str) and launches.value != KEPT:
        launches.expected(f'"{KEPT}" or a list')
    binding = model.Binding(
        _some(fields["sources"], _source),
        tuple(_condition(item, areas) for item in fields["domain"].items()),
        None if launches.value == KEPT else _some(launches, lambda item: _launch(item, areas)),
        workspace,
        tuple(_region(item, areas) for item in fields["dead"].items()) if "dead" in fields else (),
    )
    if flaw := next(flaws(binding), None):
        node.fail(flaw)
    return binding


def _source(node: Node) -> model.Source:
    fields = node.fields(("kernel", "parameters"))
    listed = (item.fields(("offset", "size")) for item in fields["parameters"].items())
    parameters = tuple(Parameter(_offset(each["offset"]), _offset(each["size"])) for each in listed)
    return model.Source(fields["kernel"].text(), parameters)


def _area(node: Node) -> Area:
    fields = node.fields(("name", "size"))
    return Area(fields["name"].text(), fields["size"].integer(1, limits.MAX_BUFFER_SIZE))


def _offset(node: Node | None, lowest: int = 0) -> int:
    return node.integer(lowest, limits.MAX_PARAMETER_BYTES) if node else 0


def _launch_number(node: Node | None) -> int:
    return node.integer(0, _MAX_SOURCES) if node else 0


def _place(node: Node) -> Place:
    fields = node.fields(("parameter",), ("offset", "launch"))
    return Place(
        _offset(fields["parameter"]), _offset(fields.get("offset")), _launch_number(fields.get("launch"))
    )


def _named_area(node: Node, areas: _Areas) -> Area:
    name = node.fields(("workspace",))["workspace"]
    if name.text() not in areas:
        name.fail(f"the workspace has no area {name.text()!r}")
    return areas[name.text()]


def _base(node: Node, areas: _Areas) -> model.Base:
    return _named_area(node, areas) if "workspace" in node.members() else _place(node)


def _region(node: Node, areas: _Areas, *more: str) -> Region:
    fields = node.fields(("base", "size", *more), ("start",))
    start = fields["start"].integer(0, limits.MAX_BUFFER_SIZE) if "start" in fields else 0
    return Region(_base(fields["base"], areas), fields["size"].integer(1, limits.MAX_BUFFER_SIZE), start)


def _pair(node: Node, read: Callable[[Node], _T]) -> tuple[_T, _T]:
    if len(node.items()) != 2:
        node.expected("a list of 2")
    first, second = map(read, node.items())
    return first, second


def _grid(node: Node) -> Dimensions:
    return read_dimensions(node, limits.MAX_GRID)


def _block(node: Node) -> Dimensions:
    return read_group(node, limits.MAX_BLOCK, limits.MAX_THREADS, "threads")


def _cluster(node: Node) -> Dimensions:
    return read_group(node, (limits.MAX_CLUSTER_BLOCKS,) * 3, limits.MAX_CLUSTER_BLOCKS, "blocks")


def _shared(node: Node) -> int:
    return node.integer(0, limits.MAX_SHARED)


_MEASURES: dict[str, Callable[[Node], Dimensions | int]] = dict(
    zip(Measure, (_grid, _block, _cluster, _shared), strict=True)
)


def _condition(node: Node, areas: _Areas) -> model.Condition:
    kinds = (*_MEASURES, "holds", "not_null", "aligned", "equal", "disjoint")
    kind = _kind(node, "a condition that this release knows", kinds)
    if kind in _MEASURES:
        fields = node.fields((kind,), ("launch",))
        return model.OneOf(
            Measure(kind), _some(fields[kind], _MEASURES[kind]), _launch_number(fields.get("launch"))
        )
    if kind == "holds":
        fields = node.fields((kind, "bytes"))
        return model.Holds(_place(fields[kind]), read_hexadecimal(fields["bytes"]))
    if kind == "not_null":
        return model.NotNull(_place(node.fields((kind,))[kind]))
    if kind == "aligned":
        fields = node.fields((kind, "to"))
        if (multiple := fields["to"].integer(1, model.ALIGNMENT)).bit_count() != 1:
            fields["to"].expected("a power of two")
        return model.Aligned(_place(fields[kind]), multiple)
    if kind == "equal":
        fields = node.fields((kind, "size"))
        return model.Equal(*_pair(fields[kind], _place), _offset(fields["size"], 1))
    return model.Disjoint(*_pair(node.fields((kind,))[kind], lambda item: _region(item, areas)))


def _launch(node: Node, areas: _Areas) -> model.NewLaunch:
    optional = ("dynamic_shared", "cluster", "cooperative", "resets", "varied", "timers")
    fields = node.fields(("kernel", "grid", "block", "parameters"), optional)

    def size(key: str, read: Callable[[Node], _T]) -> _T | Same:
        if fields[key].is_object:
            return Same(_launch_number(fields[key].fields(("launch",))["launch"]))
        return read(fields[key])

    def reset(item: Node) -> model.Reset:
        return model.Reset(_region(item, areas, "byte"), item.members()["byte"].integer(0, 0xFF))

    return model.NewLaunch(
        fields["kernel"].text(),
        size("grid", _grid),
        size("block", _block),
        tuple(_parameter(item, areas) for item in fields["parameters"].items()),
        size("dynamic_shared", _shared) if "dynamic_shared" in fields else 0,
        size("cluster", _cluster) if "cluster" in fields else None,
        size("cooperative", Node.flag) if "cooperative" in fields else False,
        tuple(map(reset, fields["resets"].items())) if "resets" in fields else (),
        tuple(map(_offset, fields["varied"].items())) if "varied" in fields else (),
        _readings(fields["timers"], areas) if "timers" in fields else None,
    )


def _readings(node: Node, areas: _Areas) -> model.Readings:
    fields = node.fields(("base", "regions"))
    return model.Readings(_named_area(fields["base"], areas), _some(fields["regions"], Node.text))


def _parameter(node: Node, areas: _Areas) -> model.NewParameter:
    fields = node.fields(("offset", "pieces"))
    return model.NewParameter(
        _offset(fields["offset"]), _some(fields["pieces"], lambda item: _piece(item, areas))
    )


def _piece(node: Node, areas: _Areas) -> model.Piece:
    kind = _kind(node, "a piece that this release knows", ("bytes", "copy", "workspace", "tensor_map"))
    if kind == "bytes":
        return read_hexadecimal(node.fields((kind,))[kind])
    if kind == "copy":
        fields = node.fields((kind, "size"))
        return model.Copy(_place(fields[kind]), _offset(fields["size"], 1))
    if kind == "workspace":
        return _named_area(node, areas)
    fields = node.fields((kind, "base"))
    if "type" not in fields[kind].members():  # there is no buffer to take it from
        fields[kind].fail('the key "type" is missing')
    tensor = read_tensor(fields[kind], ALL_MEMORY, 0)
    return model.Descriptor(_base(fields["base"], areas), tensor.map, tensor.start)

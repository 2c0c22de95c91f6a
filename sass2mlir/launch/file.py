"""Read a launch file. docs/running.md describes the format."""

import math
import os
import re
from pathlib import Path

from sass2mlir.launch.document import Node, read_document
from sass2mlir.launch.model import (
    POINTER_SIZE,
    Argument,
    Buffer,
    Dimensions,
    Element,
    Fill,
    Launch,
    Pointer,
    Tensor,
)
from sass2mlir.launch.scalars import integer_range, pack_float
from sass2mlir.launch.tensor_file import read_tensor
from sass2mlir.launch.tensor_map import TENSOR_MAP_ALIGNMENT, TENSOR_MAP_SIZE

VERSION = 1

# The limits of compute capability 9.0.
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_CLUSTER_BLOCKS = 16
MAX_SHARED = 227 << 10
MAX_PARAMETER_BYTES = 32764
MAX_BUFFER_SIZE = 256 << 30  # more than any Hopper GPU has

_BUFFER_KEYS = ("name", "buffer", "count")
_OPTIONAL_BUFFER_KEYS = ("fill", "file", "written_by_previous")

_Mentions = dict[str, tuple[Buffer, str]]  # each name's first mention, and its place


def read_launches(path: Path) -> tuple[Launch, ...]:
    root = read_document(Path(path))
    root.require_version(VERSION)
    if "bindings" in root.members():
        root.fail("this is a sidecar, not a launch file: give the launches of its source")
    listed = root.fields(("version", "launches"))["launches"]
    if not listed.items():
        listed.fail("there is no launch")
    mentions: _Mentions = {}
    return tuple(_launch(node, mentions) for node in listed.items())


def _launch(node: Node, mentions: _Mentions) -> Launch:
    fields = node.fields(("kernel", "grid", "block"), ("args", "dynamic_shared", "cluster", "cooperative"))
    grid = read_dimensions(fields["grid"], MAX_GRID)
    return Launch(
        kernel=fields["kernel"].text(),
        grid=grid,
        block=read_group(fields["block"], MAX_BLOCK, MAX_THREADS, "threads"),
        dynamic_shared=fields["dynamic_shared"].integer(0, MAX_SHARED) if "dynamic_shared" in fields else 0,
        arguments=_arguments(fields["args"], mentions) if "args" in fields else (),
        cluster=_cluster(fields["cluster"], grid) if "cluster" in fields else None,
        cooperative="cooperative" in fields and fields["cooperative"].flag(),
    )


def read_dimensions(node: Node, limits: Dimensions) -> Dimensions:
    if type(node.value) is not list or len(node.value) != len(limits):
        node.expected("[x, y, z]")
    x, y, z = (item.integer(1, limit) for item, limit in zip(node.items(), limits, strict=True))
    return x, y, z


def read_group(node: Node, limits: Dimensions, most: int, members: str) -> Dimensions:
    shape = read_dimensions(node, limits)
    if math.prod(shape) > most:
        node.fail(f"{list(shape)} makes {math.prod(shape)} {members}, and the limit is {most}")
    return shape


def _cluster(node: Node, grid: Dimensions) -> Dimensions:
    cluster = read_group(node, (MAX_CLUSTER_BLOCKS,) * 3, MAX_CLUSTER_BLOCKS, "blocks")
    if any(blocks % step for blocks, step in zip(grid, cluster, strict=True)):
        node.fail(f"{list(cluster)} does not divide the grid {list(grid)}")
    return cluster


def _arguments(node: Node, mentions: _Mentions) -> tuple[Argument, ...]:
    arguments = tuple(_argument(item, mentions) for item in node.items())
    if (size := sum(len(argument.data) for argument in arguments)) > MAX_PARAMETER_BYTES:
        node.fail(f"the arguments take {size} bytes, and the limit is {MAX_PARAMETER_BYTES}")
    return arguments


def _argument(node: Node, mentions: _Mentions) -> Argument:
    kinds = node.members().keys() & {"buffer", "scalar", "bytes"}
    if len(kinds) != 1:
        node.fail('an argument has exactly one of the keys "buffer", "scalar" and "bytes"')
    if "buffer" in kinds:
        fields = node.fields(_BUFFER_KEYS, (*_OPTIONAL_BUFFER_KEYS, "tensor_map", "start"))
        buffer = _buffer(node, fields, mentions)
        if "tensor_map" in fields:
            if "start" in fields:
                fields["start"].fail('the start of a tensor belongs inside its "tensor_map"')
            tensor = read_tensor(fields["tensor_map"], buffer, 0)
            return Argument(buffer.name, bytes(TENSOR_MAP_SIZE), tensors=(tensor,))
        return Argument(buffer.name, bytes(POINTER_SIZE), (_pointer(node, 0, buffer),))
    if "scalar" in kinds:
        fields = node.fields(("name", "scalar", "value"))
        element = fields["scalar"].choice(Element)
        return Argument(fields["name"].text(), _scalar(element, fields["value"]), scalar=element)
    return _struct(node.fields(("name", "bytes"), ("pointers", "tensor_maps")), mentions)


def _pointer(node: Node, offset: int, buffer: Buffer) -> Pointer:
    start = node.members().get("start")
    return Pointer(offset, buffer, start.integer(0, buffer.size) if start else 0)


def _scalar(element: Element, node: Node) -> bytes:
    if not element.is_float:
        value = node.integer(*integer_range(element))
        return value.to_bytes(element.size, "little", signed=element.is_signed)
    try:
        return pack_float(element, node.number())
    except OverflowError:
        node.expected(f"a number that fits {element}")


def read_hexadecimal(node: Node) -> bytes:
    if not re.fullmatch(" *([0-9a-fA-F]{2} *)+", node.text()):
        node.expected("pairs of hexadecimal digits")
    return bytes.fromhex(node.text())


def _struct(fields: dict[str, Node], mentions: _Mentions) -> Argument:
    data = read_hexadecimal(fields["bytes"])
    owners: dict[int, str] = {}

    def place(item: Node, what: str, size: int, *keys: str) -> tuple[int, Buffer]:
        optional = _OPTIONAL_BUFFER_KEYS if "tensor_map" in keys else (*_OPTIONAL_BUFFER_KEYS, "start")
        members = item.fields(("offset", *_BUFFER_KEYS, *keys), optional)
        offset = members["offset"].integer(0, MAX_PARAMETER_BYTES)
        if offset + size > len(data):
            members["offset"].fail(f"a {what} at {offset} ends outside the argument's {len(data)} bytes")
        buffer = _buffer(item, members, mentions)
        for byte in range(offset, offset + size):
            if byte in owners:
                members["offset"].fail(f"a {what} at {offset} overlaps the {owners[byte]}")
            owners[byte] = f"{what} to {buffer.name!r}"
        return offset, buffer

    def tensor(item: Node) -> Tensor:
        offset, buffer = place(item, "tensor map", TENSOR_MAP_SIZE, "tensor_map")
        if offset % TENSOR_MAP_ALIGNMENT:
            item.members()["offset"].expected(f"a multiple of {TENSOR_MAP_ALIGNMENT}")
        return read_tensor(item.members()["tensor_map"], buffer, offset)

    listed = {key: fields[key].items() if key in fields else [] for key in ("pointers", "tensor_maps")}
    pointers = tuple(_pointer(item, *place(item, "pointer", POINTER_SIZE)) for item in listed["pointers"])
    return Argument(fields["name"].text(), data, pointers, tensors=tuple(map(tensor, listed["tensor_maps"])))


def _buffer(node: Node, fields: dict[str, Node], mentions: _Mentions) -> Buffer:
    name, element = fields["name"].text(), fields["buffer"].choice(Element)
    count = fields["count"].integer(1, MAX_BUFFER_SIZE // element.size)
    source = _source(fields) or (mentions[name][0].source if name in mentions else None)
    if source is None:
        node.fail(f'the buffer {name!r} needs a "fill" or a "file"')
    overlapped = "written_by_previous" in fields and fields["written_by_previous"].flag()
    buffer = Buffer(name, element, count, source, overlapped)
    first, place = mentions.setdefault(name, (buffer, node.place))
    if (first.element, first.count) != (element, count):
        node.fail(
            f"the buffer {name!r} is {count} x {element}, but {first.count} x {first.element} at {place}"
        )
    return buffer


def _source(fields: dict[str, Node]) -> Fill | Path | None:
    fill = fields["fill"].choice(Fill) if "fill" in fields else None
    if "file" not in fields:
        return fill
    node = fields["file"]
    path = node.file.parent / node.text()
    if not os.path.isfile(path):  # unlike Path.is_file, false for a name that is too long
        node.fail(f"there is no file {path}")
    return path

"""A launch without what no analysis of its kernel can depend on: the names and contents of its buffers."""

from collections.abc import Iterable
from dataclasses import replace

from sass2mlir.launch.model import Buffer, Element, Fill, Launch, buffers_of
from sass2mlir.launch.writing import with_buffers


def anonymous(launch: Launch) -> Launch:
    """The buffers keep their sizes, and pointers into one buffer stay so."""
    numbers = {buffer.name: number for number, buffer in enumerate(buffers_of([launch]))}

    def numbered(buffer: Buffer) -> Buffer:
        name = f"buffer{numbers[buffer.name]}"
        return replace(buffer, name=name, element=Element.U8, count=buffer.size, source=Fill.ZERO)

    # A launch file names such an argument after its buffer.
    arguments = (
        replace(each, name=str(n)) if each.buffers else each for n, each in enumerate(launch.arguments)
    )
    return with_buffers(replace(launch, arguments=tuple(arguments)), numbered)


def distinct(launches: Iterable[Launch]) -> tuple[Launch, ...]:
    """One of each group that differs only in its buffers."""
    return tuple({anonymous(launch): launch for launch in launches}.values())

"""Unwind entries in .debug_frame."""

from sass2mlir.binary.frames import frame_rows, with_rows
from sass2mlir.binary.function import Frame
from sass2mlir.emit.placement import Placement


def fix_frames(placement: Placement) -> tuple[Frame, ...]:
    return tuple(_move(placement, frame) for frame in placement.source.function.frames)


def _move(placement: Placement, frame: Frame) -> Frame:
    start, end = placement.boundary(frame.offset), placement.boundary(frame.offset + frame.size)
    rows = []
    old_previous, previous = frame.offset, start
    for old in frame_rows(frame):
        # Each rule builds on those before it, so one whose instruction overtook theirs waits for them.
        new = placement.boundary(old)
        old_previous, previous = old, max(new, previous) if old >= old_previous else new
        rows.append(previous)
    return with_rows(frame._replace(offset=start, size=end - start), rows)

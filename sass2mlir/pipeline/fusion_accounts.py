"""What a report says of a fusion, as JSON and for a person."""

from collections.abc import Iterator
from typing import Any

from sass2mlir.launch.sidecar.writing import describe_binding
from sass2mlir.passes.fuse.candidate import Link
from sass2mlir.pipeline.accounts import labelled, spell_domain
from sass2mlir.pipeline.names import counted
from sass2mlir.pipeline.results import Fused
from sass2mlir.traffic.geometry import MOST_PRODUCERS, Reach

_REACHES = {Reach.THREAD: "the same thread", Reach.BLOCK: "the same block", Reach.GRID: "other blocks too"}


def fusion_document(fused: Fused) -> dict[str, Any]:
    document: dict[str, Any] = {"kernels": list(fused.kernels), "geometry": list(map(_geometry, fused.links))}
    if binding := fused.binding:
        document |= {"kernel": binding.kernels[0], "barrier": fused.has_barrier, "dead": list(fused.dead)}
        document |= {"notes": list(fused.notes), "binding": describe_binding(binding)}
    return document


def fusion_lines(fused: Fused) -> Iterator[str]:
    entries = [entry for link in fused.links for entry in _spell_geometry(link)]
    if binding := fused.binding:
        entries += (
            ("launches", f"{binding.kernels[0]}{', with a barrier' * fused.has_barrier}"),
            ("domain", spell_domain(binding.domain)),
            *([("dead", ", ".join(fused.dead))] if fused.dead else []),
            *(("note", note) for note in fused.notes),
        )
    yield f"{' + '.join(fused.kernels)}:"
    yield from labelled(entries)


def _geometry(link: Link) -> dict[str, Any]:
    reach, offsets, cost = link.geometry
    ends = {"producer": link.producer, "consumer": link.consumer, "buffer": link.buffer}
    return ends | {"reach": reach, "offsets": offsets and list(offsets), "recompute": cost._asdict()}


def _spell_geometry(link: Link) -> Iterator[tuple[str, str]]:
    reach, offsets, (producers, instructions, loaded) = link.geometry
    threads = ", ".join(f"t{each:+}" if each else "t" for each in offsets or ()) or "at many distances"
    source = f"thread{'s' * (len(offsets or ()) != 1)} {threads} of {link.producer}"
    yield "geometry", f"thread t of {link.consumer} reads {link.buffer!r} from {source}: {_REACHES[reach]}"
    count = f"{'at least ' * (producers == MOST_PRODUCERS)}{counted(producers, 'producer thread')}"
    yield (
        "recompute",
        f"{count} for one consumer, with {instructions} instructions and {loaded} bytes of loads",
    )

"""From a kernel's code to its cubin, and from its parameters' pieces to its launch."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from sass2mlir.binary import attributes
from sass2mlir.binary.cubin import Cubin
from sass2mlir.launch.sidecar.model import NewLaunch, NewParameter, Piece
from sass2mlir.tiles.generation.assembler import assemble
from sass2mlir.tiles.generation.crew import Crew
from sass2mlir.tiles.generation.ptx import Code, Parameter


@dataclass(frozen=True, slots=True)
class Generated:
    name: str
    ptx: str
    image: bytes  # a cubin with this one kernel
    threads: int

    def launch(self, blocks: int, shared_bytes: int, pieces: Sequence[tuple[Piece, ...]]) -> NewLaunch:
        """Proofs leave all its parameters open."""
        (function,) = Cubin.parse(self.image).functions
        places = zip(attributes.parameters(function), pieces, strict=True)
        return NewLaunch(
            self.name,
            grid=(blocks, 1, 1),
            block=(self.threads, 1, 1),
            parameters=tuple(NewParameter(place.offset, each) for place, each in places),
            dynamic_shared=shared_bytes,
            varied=tuple(range(len(pieces))),
        )


def built(stem: str, code: Code, parameters: Sequence[Parameter], crew: Crew) -> Generated:
    text = functools.partial(code.module, parameters, crew.threads, crew.resident)
    name = f"{stem}_{hashlib.sha256(text('').encode()).hexdigest()[:12]}"
    return Generated(name, ptx := text(name), assemble(ptx), crew.threads)

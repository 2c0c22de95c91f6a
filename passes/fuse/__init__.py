"""`fuse`: consecutive launches become one, in which each thread runs their kernels in turn.

candidate   what the launches fix, their geometry, and whether they can be one
binding     the domain in which that holds, and the new launch
joining     the kernels' code, end to end, in a cubin of its own
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import ClassVar

from sass2mlir.ir.passes import option


@dataclass(frozen=True)
class Fuse:
    """Make one kernel of launches whose threads, or blocks, read only what they wrote. Needs --launch."""

    name: ClassVar[str] = "fuse"
    needs: ClassVar[None] = None
    dead: str = option("", "the intermediate buffers that need not be stored, as in y+z; * is every one")

    @property
    def patterns(self) -> list[str]:
        return self.dead.split("+") if self.dead else []

    def declares_dead(self, buffer: str) -> bool:
        return any(buffer == each or fnmatchcase(buffer, each) for each in self.patterns)

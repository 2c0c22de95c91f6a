"""One image in a container. It is small and pickles, so a worker process can read it for itself."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from sass2mlir.binary.containers.compression import Compression, compress, expand
from sass2mlir.binary.containers.source import Source
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.identify import require_hopper_cubin
from sass2mlir.errors import BadInputError


class Kind(StrEnum):
    CUBIN = "cubin"
    PTX = "ptx"
    LTO_IR = "lto-ir"
    OTHER = "other"


class Packed(NamedTuple):
    """A cubin as a container stores it."""

    stored: bytes
    compression: Compression
    size: int
    digest: bytes  # of the cubin, to which the written file is held

    @staticmethod
    def of(cubin: bytes, compression: Compression, *, hard: bool = False) -> "Packed":
        stored = compress(cubin, compression, hard=hard)
        return Packed(stored, compression, len(cubin), hashlib.sha256(cubin).digest())


@dataclass(frozen=True, slots=True)
class Member:
    label: str  # such as 7.sm_90a.cubin: unique in its file, and the same after a rewrite
    kind: Kind
    architecture: str  # such as sm_90a, for PTX too
    compression: Compression
    offset: int  # of its stored bytes, in the file
    stored_size: int
    size: int
    source: Source = field(repr=False)
    fatbin_offset: int | None = None  # None for a cubin that is in no fatbin
    section: str = ""  # of the host file
    carried: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def is_hopper_cubin(self) -> bool:
        """Whether `parse` takes it. Every other member only passes through."""
        readable = self.kind is Kind.CUBIN and self.compression is not Compression.OTHER
        return readable and self.architecture in ("sm_90", "sm_90a")

    def stored(self) -> bytes:
        return self.source.read(self.offset, self.stored_size) if self.carried is None else self.carried

    def read(self) -> bytes:
        stored = self.stored()
        with self.blamed():
            return expand(stored, self.compression, self.size)

    def parse(self) -> Cubin:
        data = self.read()
        with self.blamed():
            return Cubin.parse(data)

    def detached(self) -> "Member":
        """The same member with its stored bytes inside, for a worker that cannot see the file."""
        return replace(self, carried=self.stored())

    def pack(self, cubin: bytes) -> Packed:
        """Compress a replacement as this member is, and harder if it would outgrow its place."""
        require_hopper_cubin(cubin)
        if len(cubin) == self.size and cubin == self.read():
            return Packed(self.stored(), self.compression, self.size, hashlib.sha256(cubin).digest())
        packed = Packed.of(cubin, self.compression)
        if len(packed.stored) > self.stored_size and self.compression is not Compression.NONE:
            return Packed.of(cubin, self.compression, hard=True)
        return packed

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Name this member in what is found wrong with it."""
        try:
            yield
        except BadInputError as error:
            is_whole_file = self.offset == 0
            place = self.source.path if is_whole_file else f"{self.source.path}: {self.label}"
            raise BadInputError(f"{place}: {error}") from None

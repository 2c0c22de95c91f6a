"""A cubin as a tuple of Functions, and the way back to its bytes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from sass2mlir.binary.elf import Elf
from sass2mlir.binary.function import Function
from sass2mlir.binary.identify import require_hopper_cubin
from sass2mlir.binary.reader import read_function
from sass2mlir.binary.survey import Survey
from sass2mlir.binary.writer import Writer
from sass2mlir.errors import BadInputError

MAX_CUBIN_BYTES = 1 << 30  # six times the largest cubin that is known to ship
HEAD_BYTES = 4096


@dataclass(frozen=True, eq=False)
class Cubin:
    data: bytes = field(repr=False)
    abi: int
    functions: tuple[Function, ...] = field(repr=False)  # in the order of their sections
    _survey: Survey = field(repr=False)

    @staticmethod
    def parse(data: bytes) -> "Cubin":
        abi = require_hopper_cubin(data)
        _require_size(len(data))
        survey = Survey(Elf(data))
        return Cubin(data, abi, tuple(read_function(survey, section) for section in survey.places), survey)

    def assemble(self, changed: Iterable[Function]) -> bytes:
        """The file with these functions in the places of those that they were made from."""
        originals = {function.section: function for function in self.functions}
        different = [function for function in changed if function != originals[function.section]]
        if not different:
            return self.data
        writer = Writer(self._survey)
        for function in different:
            writer.put(function)
        return writer.finish()


def read_cubin(path: str | Path) -> Cubin:
    try:
        with Path(path).open("rb") as file:
            # The beginning first, so that a huge or endless file of another kind fails at once.
            require_hopper_cubin(head := file.read(HEAD_BYTES))
            return Cubin.parse(read_rest(file, head))
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None


def read_rest(file: BinaryIO, head: bytes) -> bytes:
    if not file.seekable():
        return head + file.read(MAX_CUBIN_BYTES)
    _require_size(file.seek(0, 2))
    file.seek(0)
    return file.read()


def _require_size(size: int) -> None:
    if size > MAX_CUBIN_BYTES:
        raise BadInputError(f"the cubin has {size} bytes, over the limit of {MAX_CUBIN_BYTES >> 20} MiB")

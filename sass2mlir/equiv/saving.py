"""A witness as a launch file, with the contents of its buffers beside it."""

from dataclasses import replace
from pathlib import Path

from sass2mlir.equiv.findings import Witness
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import buffers_of
from sass2mlir.launch.writing import with_buffers, write_array, write_launches


def save(witness: Witness, path: Path) -> None:
    files = {}
    for number, buffer in enumerate(buffers_of([witness.launch])):
        array = witness.contents[buffer.name] if buffer.name in witness.contents else initial_contents(buffer)
        files[buffer.name] = path.with_suffix(f".{number}.npy")
        write_array(files[buffer.name], array)
    write_launches(path, [with_buffers(witness.launch, lambda each: replace(each, source=files[each.name]))])

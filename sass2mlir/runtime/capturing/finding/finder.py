"""Find a loaded kernel's cubin, by the best evidence that there is."""

import functools
import os
from dataclasses import dataclass, field
from typing import Any

from sass2mlir.binary.outline import Outline
from sass2mlir.errors import BadInputError
from sass2mlir.runtime.capturing.finding import triton_kernels
from sass2mlir.runtime.capturing.finding.libraries import Library, libraries
from sass2mlir.runtime.capturing.finding.loaded import Loaded
from sass2mlir.runtime.capturing.finding.retained import retained_cubins
from sass2mlir.runtime.driver import Handle, entered


@dataclass(frozen=True, slots=True)
class Finding:
    cubin: bytes | None = field(repr=False)
    evidence: str


class Finder:
    """For one capture, during whose life no handle changes its meaning."""

    def __init__(self, context: Handle) -> None:
        self._context = context
        self._findings: dict[int, Finding] = {}
        self._retained = functools.cache(retained_cubins)
        self._sources: dict[bytes, str | None] = {}

    def find(self, function: Handle) -> Finding:
        if int(function) not in self._findings:
            try:
                with entered(self._context):
                    loaded = Loaded.of(function)
                    finding = (
                        self._in_driver(loaded) or self._in_triton(loaded, function) or _in_libraries(loaded)
                    )
            except (BadInputError, OSError) as error:
                finding = _missing(str(error))
            self._findings[int(function)] = finding
        return self._findings[int(function)]

    def source_of(self, name: str, finding: Finding) -> str | None:
        if finding.cubin is None:
            return None
        if finding.cubin not in self._sources:
            self._sources[finding.cubin] = _file_holding(name, finding.cubin)
        return self._sources[finding.cubin]

    def _in_driver(self, loaded: Loaded) -> Finding | None:
        return _only(self._retained(loaded.module), loaded, "the driver's own copy of the loaded module")

    def _in_triton(self, loaded: Loaded, function: Handle) -> Finding | None:
        if (holder := self._holders.get(int(function))) is None:
            return None
        found = _only(triton_kernels.cubins_of(holder), loaded, "the Triton kernel that holds its handle")
        return found or _missing("Triton loaded it, and no longer has the cubin that it loaded")

    @functools.cached_property
    def _holders(self) -> dict[int, Any]:
        return triton_kernels.holders()


def _only(cubins: set[bytes], loaded: Loaded, evidence: str) -> Finding | None:
    fitting = [cubin for cubin in cubins if not any(loaded.differences(cubin))]
    return Finding(fitting[0], evidence) if len(fitting) == 1 else None


def _in_libraries(loaded: Loaded) -> Finding:
    """Nothing ties a file to a handle, so a cubin must agree in all that is known, and be alone in that."""
    if os.environ.get("CUDA_FORCE_PTX_JIT", "0") != "0":
        return _missing("CUDA_FORCE_PTX_JIT is set, so the driver has compiled it from PTX")
    name, everything = loaded.name, libraries()
    named = _defining(name, [each for each in everything if each.may_hold(name)]) or _defining(
        name, everything
    )
    if not named:
        return _missing("no loaded library has an sm_90 cubin of it: it may have been compiled at run time")
    neighbours = loaded.neighbours()
    differences = {cubin: list(loaded.differences(cubin)) for cubin in named}
    for cubin, found in differences.items():
        if Outline(cubin).kernels().keys() != neighbours:
            found.append("the other kernels of its module")
    fitting = [cubin for cubin, found in differences.items() if not found]
    if len(fitting) == 1:
        return Finding(
            fitting[0], "the only cubin in the loaded libraries with its attributes and neighbours"
        )
    if fitting:
        return _missing(f"different cubins fit it equally well: {', '.join(named[each] for each in fitting)}")
    nearest = min(named, key=lambda cubin: len(differences[cubin]))
    return _missing(
        f"the nearest of its name, {named[nearest]}, differs in {', '.join(differences[nearest])}"
    )


def _defining(name: str, candidates: list[Library]) -> dict[bytes, str]:
    members = ((library, member) for library in candidates for member in library.defining(name))
    return {member.read(): f"{member.label} of {library.path}" for library, member in members}


def _file_holding(name: str, cubin: bytes) -> str | None:
    """A file may pad a cubin, and the driver's copy has no padding."""
    try:
        for path in triton_kernels.cached(name):
            if path.read_bytes().startswith(cubin):
                return str(path)
        for library in libraries():
            if library.may_hold(name) and any(
                each.read().startswith(cubin) for each in library.defining(name)
            ):
                return str(library.path)
    except (BadInputError, OSError):
        pass
    return None


def _missing(reason: str) -> Finding:
    return Finding(None, f"not found, because {reason}")

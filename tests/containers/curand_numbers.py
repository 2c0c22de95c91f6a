"""Prints a digest of what each of cuRAND's generators gives, from whichever library the loader finds."""

import ctypes
import hashlib
import itertools
import json
from pathlib import Path

from cuda.bindings import driver as cuda

PSEUDO = {"xorwow": 101, "mrg32k3a": 121, "mtgp32": 141, "mt19937": 142, "philox": 161}
QUASI = {"sobol32": 201, "scrambled sobol32": 202, "sobol64": 203, "scrambled sobol64": 204}
ORDERINGS = {"default": 101, "seeded": 102, "legacy": 103, "dynamic": 104}
SINGLES, DOUBLES = ((kind(0.5), kind(2)) for kind in (ctypes.c_float, ctypes.c_double))
DRAWS = [
    *((name, ()) for name in ("", "LongLong", "Uniform", "UniformDouble")),
    *((name, SINGLES) for name in ("Normal", "LogNormal")),
    *((name, DOUBLES) for name in ("NormalDouble", "LogNormalDouble")),
    *(("Poisson", (ctypes.c_double(mean),)) for mean in (4, 1e6)),
]
COUNT = 1 << 17


def digests(curand, kind, ordering, memory):
    """Not every generator has every ordering and distribution."""
    generator, numbers = ctypes.c_void_p(), ctypes.create_string_buffer(8 * COUNT)
    assert curand.curandCreateGenerator(ctypes.byref(generator), kind) == 0
    if ordering is None or curand.curandSetGeneratorOrdering(generator, ordering) == 0:
        for name, parameters in DRAWS:
            cuda.cuMemsetD8(memory, 0, len(numbers))
            draw = getattr(curand, f"curandGenerate{name}")
            if draw(generator, ctypes.c_void_p(int(memory)), ctypes.c_size_t(COUNT), *parameters) == 0:
                assert cuda.cuMemcpyDtoH(numbers, memory, len(numbers)) == (cuda.CUresult.CUDA_SUCCESS,)
                assert any(numbers.raw)
                yield hashlib.sha256(numbers.raw).hexdigest()
    curand.curandDestroyGenerator(generator)


if __name__ == "__main__":
    cuda.cuInit(0)
    cuda.cuCtxSetCurrent(cuda.cuDevicePrimaryCtxRetain(cuda.cuDeviceGet(0)[1])[1])
    curand, (_, memory) = ctypes.CDLL("libcurand.so.10"), cuda.cuMemAlloc(8 * COUNT)
    found = {name: list(digests(curand, kind, None, memory)) for name, kind in QUASI.items()}
    for (name, kind), ordering in itertools.product(PSEUDO.items(), ORDERINGS.values()):
        found.setdefault(name, []).extend(digests(curand, kind, ordering, memory))
    (library,) = {word for word in Path("/proc/self/maps").read_text().split() if "libcurand" in word}
    print(json.dumps({"library": library, "digests": found}))

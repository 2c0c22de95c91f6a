"""CUDA C++ to a cubin, with NVRTC from its wheel."""

import os
from importlib import metadata
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.pipeline.binaries import Binary, load

_WHEEL, _HEADERS = "nvidia-cuda-nvrtc", ("nvidia/cu13/include", "nvidia/cu13/include/cccl")


def compile_cuda(source: str | os.PathLike[str], *options: str) -> Binary:
    """Text, or a `Path`, for sm_90a. The options are NVRTC's, such as `-fmad=false`."""
    from cuda.bindings import nvrtc

    name, text = (
        ("snippet.cu", source) if isinstance(source, str) else (str(source), Path(source).read_text())
    )
    try:
        includes = [f"-I{metadata.distribution(_WHEEL).locate_file(folder)}" for folder in _HEADERS]
    except metadata.PackageNotFoundError:
        raise ImportError("compile_cuda needs NVRTC: pip install 'sass2mlir[test]'") from None
    target = [] if any(each.startswith("-arch") for each in options) else ["-arch=sm_90a"]
    # Where there is a driver, NVRTC has a cache, whose key leaves out `--ftz` and `--prec-div`.
    flags = [each.encode() for each in ("--no-cache", *target, *includes, *options)]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), name.encode(), 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(flags), flags)[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            nvrtc.nvrtcGetProgramLog(program, log := bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1]))
            raise BadInputError(log.decode(errors="replace").rstrip("\0\n"))
        nvrtc.nvrtcGetCUBIN(program, image := bytearray(nvrtc.nvrtcGetCUBINSize(program)[1]))
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return load(bytes(image))

"""app.cu in each kind of container, and what NVIDIA's tools see in one."""

import tempfile
from pathlib import Path

from tools.toolchain import CUOBJDUMP, compile_host, output_of

APP = Path(__file__).with_name("app.cu")
MIXED = ("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]")
COMPRESSIONS = {
    "none": ("--compress-mode=none",),
    "lz4": ("--compress-mode=speed", "-Xfatbin=-compress-all"),
    "zstd": ("--compress-mode=size", "-Xfatbin=-compress-all"),
}
FORMATS = {
    "fatbin": ("-fatbin",),
    "object": ("-c",),
    "static library": ("-lib",),
    "shared library": ("-shared", "-Xcompiler=-fPIC"),
    "executable": (),
}
SPY = ("-DSPY", "-Xlinker=--wrap=__cudaRegisterFatBinary")
GROWING = "pad{every=1}"


def app(format, compression="none", *options):
    return compile_host(APP, *MIXED, *FORMATS[format], *COMPRESSIONS[compression], *options)


def extracted(path, kind="elf"):
    """By cuobjdump, in its order."""
    with tempfile.TemporaryDirectory() as folder:
        lines = output_of(CUOBJDUMP, f"-x{kind}", "all", path, cwd=Path(folder)).splitlines()
        names = (line.partition(": ")[2].split()[0] for line in lines if line.startswith("Extracting"))
        return [Path(folder, name).read_bytes() for name in names]

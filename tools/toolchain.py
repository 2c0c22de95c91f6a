"""NVIDIA's compilers and oracles, taken from their wheels so that no toolkit is needed."""

import hashlib
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

_WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia"
_NVRTC_BY_ABI = {7: _WHEELS / "cuda_nvrtc/lib/libnvrtc.so.12", 8: _WHEELS / "cu13/lib/libnvrtc.so.13"}
_INCLUDES_BY_ABI = {
    7: ("cuda_runtime/include", "cuda_cccl/include"),
    8: ("cu13/include", "cu13/include/cccl"),
}

NVDISASM = _WHEELS / "cu13/bin/nvdisasm"
CUOBJDUMP = _WHEELS / "cu13/bin/cuobjdump"
NVCC = _WHEELS / "cu13/bin/nvcc"
ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "tests/kernels"
CACHE = Path(os.environ.get("SASS2MLIR_CACHE", ROOT / "build"))


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def compile_cubin(source: str | Path, *options: str, abi: int = 8) -> Path:
    """Compile CUDA C++ (text, or a file) into a cached cubin of this ELF ABI, by default for sm_90a."""
    name, text = (source.name, source.read_text()) if isinstance(source, Path) else ("snippet.cu", source)
    digest = hashlib.sha256(repr((text, options, abi)).encode()).hexdigest()[:12]
    cubin = CACHE / "compiled" / f"{Path(name).stem}-{digest}.cubin"
    if not cubin.exists():
        cubin.parent.mkdir(parents=True, exist_ok=True)
        partial = cubin.with_suffix(f".{os.getpid()}")
        partial.write_bytes(_compile(abi, name, text, *options))
        partial.replace(cubin)
    return cubin


def compile_host(source: str | Path, *options: str) -> Path:
    """Compile with nvcc and g++ into a cached executable, or what `-c`, `-shared` or `-fatbin` asks for.

    The code is for sm_90a, unless the options have a `-gencode` or an `-arch`.
    """
    text = source.read_text() if isinstance(source, Path) else source
    built = CACHE / "compiled" / f"host-{hashlib.sha256(repr((text, options)).encode()).hexdigest()[:12]}"
    if not built.exists():
        built.parent.mkdir(parents=True, exist_ok=True)
        if not any(option.startswith(("-gencode", "-arch")) for option in options):
            options += ("-gencode=arch=compute_90a,code=sm_90a",)
        command = (NVCC, f"-L{_WHEELS / 'cu13/lib'}") if NVCC.exists() else ("nvcc",)
        with tempfile.TemporaryDirectory(dir=built.parent) as folder:
            Path(folder, "program.cu").write_text(text)
            output_of(*command, "program.cu", *options, "-o", "built", cwd=Path(folder))
            Path(folder, "built").replace(built)
    return built


def _compile(abi: int, name: str, text: str, *options: str) -> bytes:
    includes = (f"-I{_WHEELS / folder}" for folder in _INCLUDES_BY_ABI[abi])
    nvrtc = (sys.executable, "-I", "-S", str(ROOT / "tools/nvrtc.py"), str(_NVRTC_BY_ABI[abi]))
    target = () if any(option.startswith("-arch") for option in options) else ("-arch=sm_90a",)
    command = (*nvrtc, name, *target, *includes, *options)
    result = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if result.returncode:
        raise RuntimeError(result.stderr.decode() or f"NVRTC ended with status {result.returncode}")
    return result.stdout

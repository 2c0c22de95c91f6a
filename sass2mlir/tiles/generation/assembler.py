"""NVIDIA's PTX back end, from its wheel. It needs neither a driver nor a toolkit."""

import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

from sass2mlir.errors import RefusalError

# nvJitLink and NVRTC compile PTX for linking, and then ignore `setmaxnreg`.
_WHEEL, _PTXAS = "nvidia-cuda-nvcc", "nvidia/cu13/bin/ptxas"


def assemble(ptx: str) -> bytes:
    """A cubin for sm_90a. Any remark is a refusal: ptxas makes one where it spills or serializes wgmma."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        try:
            ptxas = str(metadata.distribution(_WHEEL).locate_file(_PTXAS))
            command = (ptxas, "-arch=sm_90a", "--warn-on-spills", "kernel.ptx", "-o", "kernel.cubin")
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        except (metadata.PackageNotFoundError, OSError):
            raise RefusalError(f"ptxas is missing: install {_WHEEL}") from None
        if remarks := (result.stdout + result.stderr).splitlines():
            raise RefusalError(f"ptxas objects to the new kernel: {remarks[0]}")
        if result.returncode:
            raise RefusalError(f"ptxas ended with status {result.returncode}")
        return Path(folder, "kernel.cubin").read_bytes()

"""`make demo`: compile a kernel, rewrite it, and show what changed and what was proved."""

import difflib
import os
import shlex
from pathlib import Path

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.cli import invoke
from sass2mlir.isa.text import spell
from sass2mlir.kernel.load import decode_kernel
from tools.toolchain import CACHE, compile_cubin

_SOURCE = """\
extern "C" __global__ void cubic(float *x, float a, float b, float c) {
  float v = x[threadIdx.x];
  x[threadIdx.x] = ((v * v + a) * v + b) * v + c;
}
"""


def _listing(cubin: Path) -> list[str]:
    (function,) = read_cubin(cubin).functions
    operations = (instruction.operation for instruction in decode_kernel(function).instructions)
    return [spell(operation) for operation in operations if operation.opcode != "NOP"]


def _command(*arguments: str) -> None:
    print(f"\n$ sass2mlir {shlex.join(arguments)}")
    if status := invoke(list(arguments)):
        raise SystemExit(status)


def main() -> None:
    folder = Path(os.path.relpath(CACHE / "demo"))
    folder.mkdir(parents=True, exist_ok=True)
    before, after = folder / "cubic.cubin", folder / "cubic.fma.cubin"
    print(f"Compiling with -fmad=false into {before}:\n\n{_SOURCE}")
    before.write_bytes(compile_cubin(_SOURCE, "-fmad=false").read_bytes())

    print("By default every result must keep its bits, so there is nothing to do:")
    _command("rewrite", str(before), "-o", str(after))
    print("\nOnce a multiply and an add may round together:")
    _command("rewrite", str(before), "-o", str(after), "--numerics", "contract", "--strict")
    changes = difflib.unified_diff(
        _listing(before), _listing(after), str(before), str(after), n=99, lineterm=""
    )
    print("", *changes, sep="\n")


if __name__ == "__main__":
    main()

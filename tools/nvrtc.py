"""`python tools/nvrtc.py LIBRARY NAME OPTION... < source > cubin`.

Each build has a process of its own: after one with `-G`, NVRTC gives other code for the same source.
"""

import ctypes
import os
import sys
from pathlib import Path


def main(library: str, name: str, *options: str) -> None:
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # the cache's key leaves out `--ftz` and `--prec-div`
    # cuda-bindings binds one major version, and each ABI needs its own.
    ctypes.CDLL(str(next(Path(library).parent.glob("libnvrtc-builtins.so.*"))))
    nvrtc, program = ctypes.CDLL(library), ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), sys.stdin.buffer.read(), name.encode(), 0, None, None)

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return buffer.raw

    flags = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    if nvrtc.nvrtcCompileProgram(program, len(options), flags):
        sys.exit(fetch("ProgramLog").decode())
    sys.stdout.buffer.write(fetch("CUBIN"))


if __name__ == "__main__":
    main(*sys.argv[1:])

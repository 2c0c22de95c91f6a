"""A cubin whose names would be obeyed by a terminal, a browser or rich."""

import re

from tools.toolchain import compile_cubin

MARKUP = "</script><img src=x onerror=alert(1)>[bold red]&amp;"
HOSTILE = f"\x1b]0;title\x07\x1b[2J\r\x9b1m\u202egnp\u2066\u2028{MARKUP}"
OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

_SIZE = len(HOSTILE.encode()) + 1
_KERNEL, _FILE = "k" * _SIZE, "f" * _SIZE
_RACING = f"""#line 1 "{_FILE}"
extern "C" __global__ void {_KERNEL}(int *p) {{
  __shared__ int s[64];
  s[threadIdx.x] = p[threadIdx.x] * FACTOR;
  p[threadIdx.x] = s[63 - threadIdx.x];
}}
extern "C" __global__ void plain(int *p) {{ *p = 1; }}"""


def hostile_cubin(path, factor=3):
    """Its first kernel races in a block of 64. That name, its sections' and its source file's are hostile."""
    data = compile_cubin(_RACING, "-lineinfo", f"-DFACTOR={factor}").read_bytes()
    for name in (_KERNEL, _FILE):
        assert name.encode() in data
        data = data.replace(name.encode(), f"{HOSTILE}\n".encode())
    path.write_bytes(data)
    return path

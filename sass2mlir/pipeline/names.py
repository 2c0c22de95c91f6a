"""Words for reports: names from a binary, demangled and made safe to show, and counts and sizes."""

import functools
from collections.abc import Callable, Iterable

_CXX_RUNTIMES = ("libstdc++.so.6", "libc++abi.so.1")


def printable(name: str) -> str:
    """With nothing in it that a terminal would obey."""
    return name if name.isprintable() else ascii(name)


def legible(text: str) -> str:
    """Likewise for running text, in which only the offending characters are spelled out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def placed(name: str, member: str | None) -> str:
    """A name can occur in several members of a container."""
    return f"{printable(name)} in {member}" if member else printable(name)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def spell_blocks(blocks: Iterable[tuple[int, int, int]]) -> str:
    return " or ".join(",".join(map(str, block)) for block in blocks)


@functools.lru_cache(maxsize=1 << 14)
def demangled(name: str) -> str:
    """As C++ spells it. A name that the C++ runtime cannot read stays as it is."""
    # Without the prefix, a kernel named `f` would come back as the type `float`.
    return (name.startswith("_Z") and _demangler()(name)) or name


def spellings(name: str) -> tuple[str, ...]:
    """What a person may call a kernel: `void ns::k<4>(float*)`, `ns::k<4>(float*)` or `ns::k<4>`."""
    whole = demangled(name)
    signature = whole.removeprefix("void ")
    depth = 0
    for at in reversed(range(len(signature))):
        depth += (signature[at] == ")") - (signature[at] == "(")
        if depth == 0:
            return whole, signature, signature[:at] if signature.endswith(")") else signature
    return whole, signature


@functools.cache
def _demangler() -> Callable[[str], str | None]:
    import ctypes

    for library in _CXX_RUNTIMES:
        try:
            demangle, free = ctypes.CDLL(library)["__cxa_demangle"], ctypes.CDLL(None)["free"]
            break
        except (OSError, AttributeError):
            continue
    else:
        return lambda _: None
    demangle.restype, free.restype, free.argtypes = ctypes.c_void_p, None, [ctypes.c_void_p]

    def read(name: str) -> str | None:
        text = demangle(name.encode(), None, None, ctypes.byref(ctypes.c_int()))
        try:
            return ctypes.string_at(text).decode(errors="backslashreplace") if text else None
        finally:
            free(text)

    return read

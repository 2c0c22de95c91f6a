"""Names without the parts that change from one build of a source to the next."""

import re

# nvcc names an anonymous namespace, and what is static in a file, after hashes of its path and its text.
_HASHES = re.compile(r"(?:(?<=_GLOBAL__N__)|(?<=_INTERNAL_)|(?<=_cu_))[0-9a-f]{8}")
_SERIAL = re.compile(r"(?<=^\$__internal)_\d+(?=_\$)")  # it counts through the whole cubin


def unhashed(name: str) -> str:
    return _HASHES.sub("xxxxxxxx", name)


def local_name(symbol: str, function: str) -> str:
    """The same whatever the function is called, and whatever else its cubin holds."""
    if symbol == function:
        return "itself"
    if symbol.startswith("."):
        return symbol.removesuffix(f".{function}")
    return _SERIAL.sub("", symbol.removeprefix(f"${function}$"))

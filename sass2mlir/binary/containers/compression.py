"""The ways in which a fatbin stores a member."""

from enum import StrEnum

from sass2mlir.errors import BadInputError

_ZSTD_LEVELS = {False: 6, True: 19}
_LZ4_LEVELS = {False: 4, True: 12}


class Compression(StrEnum):
    NONE = "none"
    LZ4 = "lz4"
    ZSTD = "zstd"
    OTHER = "other"  # such a member passes through unread


def expand(stored: bytes, compression: Compression, size: int) -> bytes:
    """Never makes more than `size` bytes, whatever the stream says of itself."""
    if compression is Compression.OTHER:
        raise BadInputError("it is stored in a way that is neither plain, LZ4 nor zstd")
    if compression is Compression.NONE:
        return stored
    data = _expand_lz4(stored, size) if compression is Compression.LZ4 else _expand_zstd(stored, size)
    if data is None or len(data) != size:
        raise BadInputError(f"corrupt fatbin: the {compression} data does not expand to its {size} bytes")
    return data


def compress(data: bytes, compression: Compression, *, hard: bool = False) -> bytes:
    if compression is Compression.LZ4:
        import lz4.block

        level = _LZ4_LEVELS[hard]
        return bytes(lz4.block.compress(data, mode="high_compression", compression=level, store_size=False))
    if compression is Compression.ZSTD:
        import zstandard

        return zstandard.ZstdCompressor(level=_ZSTD_LEVELS[hard]).compress(data)
    return data


def _expand_lz4(stored: bytes, size: int) -> bytes | None:
    import lz4.block

    try:
        data: bytes = lz4.block.decompress(stored, uncompressed_size=size)
    except lz4.block.LZ4BlockError:
        return None
    return data


def _expand_zstd(stored: bytes, size: int) -> bytes | None:
    import zstandard

    try:
        # The library believes a frame's own size before the limit that it is given.
        if zstandard.frame_content_size(stored) not in (size, -1):
            return None
        return zstandard.ZstdDecompressor().decompress(stored, max_output_size=size)
    except zstandard.ZstdError:
        return None

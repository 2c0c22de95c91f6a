"""DWARF's variable-length integers. Reading past the end raises IndexError."""

_MAX_BYTES = 10


def read_unsigned(data: bytes, at: int) -> tuple[int, int]:
    """The value, and where the next field begins."""
    value = 0
    for count in range(_MAX_BYTES):
        byte = data[at + count]
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise IndexError("a variable-length integer does not end")


def read_signed(data: bytes, at: int) -> tuple[int, int]:
    value, end = read_unsigned(data, at)
    return (value - (1 << 7 * (end - at)) if data[end - 1] & 0x40 else value), end


def unsigned(value: int) -> bytes:
    data = bytearray()
    while value >= 0x80:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes((*data, value))


def signed(value: int) -> bytes:
    data = bytearray()
    while not -0x40 <= value < 0x40:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes((*data, value & 0x7F))

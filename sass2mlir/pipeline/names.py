"""Names that come from a binary, made safe to show."""


def printable(name: str) -> str:
    """With nothing in it that a terminal would obey."""
    return name if name.isprintable() else ascii(name)

"""The two ways in which work stops without a fault of ours."""


class BadInputError(Exception):
    """The user's input or usage is wrong. The message is one line that names the cause."""


class RefusalError(Exception):
    """A well-formed kernel lies outside what is modelled, so it keeps its original bytes."""

    def __init__(self, reason: str, *offsets: int) -> None:
        super().__init__(reason, *offsets)
        self.reason = reason
        self.offsets = offsets

    def __str__(self) -> str:
        places = ", ".join(f"{offset:#x}" for offset in self.offsets)
        return f"{self.reason} (at {places})" if places else self.reason

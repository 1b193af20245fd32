"""The one error that bad input raises."""


class InputError(ValueError):
    """Input that cannot be used. The message gives the value and the remedy."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field = field
        self.message = message

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"

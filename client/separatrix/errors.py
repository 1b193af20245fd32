"""What the client raises."""

from collections.abc import Mapping

from separatrix_core.errors import InputError

__all__ = ["InputError", "InvalidRequest", "NotFound", "ServiceError", "StudyFailed", "Unreachable"]


class ServiceError(Exception):
    """The service did not do what was asked. The text is its own message."""

    def __init__(self, detail: str, status: int | None = None, errors: Mapping[str, str] | None = None) -> None:
        self.args = (detail,)
        self.status = status
        """The HTTP status, if there was an answer."""
        self.errors = dict(errors or {})
        """The message for each field at fault."""

    def __str__(self) -> str:
        return str(self.args[0])


class InvalidRequest(ServiceError, InputError):
    """The service refused a field. `InputError` catches this and what the client itself refuses."""

    def __init__(self, detail: str, status: int | None = None, errors: Mapping[str, str] | None = None) -> None:
        super().__init__(detail, status, errors)
        self.field, self.message = next(iter(self.errors.items()), ("request", detail))


class NotFound(ServiceError, LookupError):
    """There is no such study, sweep, surface, round or result."""


class Unreachable(ServiceError):
    """The service does not answer."""


class StudyFailed(Exception):
    """What was waited for failed or was cancelled."""

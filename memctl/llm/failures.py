"""The ways a call fails, sorted by what the caller should do next."""

import re

from memctl.errors import MemctlError

_OVERFLOW = re.compile(r"(?:prompt|input) is too long|exceeds? [\w' ]{0,30}context|maximum context length", re.I)


class ModelError(MemctlError):
    """A call gave no usable answer."""


class Outage(ModelError):
    """The model cannot be used now, whatever it is asked. Stop, and blame no input."""


class Busy(Outage):
    """An outage that may pass in a moment, or after the seconds that the provider named."""

    def __init__(self, cause: str, *, fix: str, retry_after: float | None = None) -> None:
        super().__init__(cause, fix=fix)
        self.retry_after = retry_after


class TooLong(ModelError):
    """The prompt or the reply did not fit. Less input may work."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, fix="If this keeps happening, set MEMCTL_CONTEXT_WINDOW to the model's real window.")


class BadReply(ModelError):
    """The model refused, said nothing or talked nonsense. Other input may work."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, fix="Run it again. If this keeps happening, use a stronger model.")


class CapReached(ModelError):
    """A spending cap forbids the call, which was not made."""


def sounds_like_overflow(message: str) -> bool:
    """Local servers and other programs report an overflow only in words."""
    return _OVERFLOW.search(message) is not None

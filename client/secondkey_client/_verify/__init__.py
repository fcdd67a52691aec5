"""Checks exports of the audit log offline. It shares no code with the server that made them."""

from .._base.errors import SecondkeyError


class NotVerified(SecondkeyError):
    """Something does not hold. The message says what."""

    code = "not_verified"

"""Email, through Django's EMAIL_* settings: one recipient to a message, with a link to the portal."""

import smtplib
from collections.abc import Sequence
from contextlib import suppress

from django.conf import settings
from django.core.mail import get_connection

from secondkey.channels.email import letters
from secondkey.channels.messages import Message
from secondkey.channels.transport import Audience, Permanent, Retry, Transport, Undelivered


class Email(Transport):
    audience = Audience.PEOPLE

    def missing_setting(self) -> str:
        return "" if settings.EMAIL_HOST else "No mail server is set. Set SECONDKEY_EMAIL_URL."

    def send(self, message: Message) -> None:
        self.send_together([message])

    def send_together(self, messages: Sequence[Message]) -> None:
        if missing := self.missing_setting():
            raise Permanent(missing)
        letter, server = letters.write(messages), get_connection()
        try:
            server.open()
            accepted = server.send_messages([letter])
        except OSError as error:
            raise _failure(error) from None
        finally:
            with suppress(OSError):  # a message that was accepted stays so, however the goodbye goes
                server.close()
        if not accepted:
            raise Permanent("The mail server was given no recipient.")


def _failure(error: OSError) -> Undelivered:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        code, said = next(iter(error.recipients.values()))
        return _answered(code, said)
    if isinstance(error, smtplib.SMTPResponseException):
        return _answered(error.smtp_code, error.smtp_error)
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return Permanent(f"The mail server lacks a feature: {error}")
    return Retry(f"The mail server could not be reached: {error.strerror or error}")


def _answered(code: int, said: str | bytes) -> Undelivered:
    text = said.decode(errors="replace") if isinstance(said, bytes) else said
    return (Permanent if code >= 500 else Retry)(f"The mail server answered {code} {text}")


transport = Email()

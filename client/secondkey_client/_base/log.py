"""The client's logger."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger


def logger() -> "Logger":
    import logging  # slow to import, and most runs of the hook log nothing

    return logging.getLogger("secondkey_client")

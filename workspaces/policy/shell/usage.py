"""What one command does, as far as its words say."""

from dataclasses import dataclass, field

from workspaces.policy.shell.table import Row
from workspaces.policy.shell.words import Word


@dataclass
class Launch:
    words: list[Word]
    assignments: list[Word] = field(default_factory=list)
    is_script: bool = False  # the words, joined, are a command line


@dataclass
class Usage:
    """What a command's words say that it does. Paths are still relative."""

    row: Row | None = None
    reason: str | None = None  # why it is not read-only
    understood: bool = True
    hides_commands: bool = False
    hides_paths: bool = False
    uses_network: bool = False
    prints_environment: bool = False
    follows_links: bool = False
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    filters: list[Word] = field(default_factory=list)
    folders: list[Word] = field(default_factory=list)
    sets: list[Word] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    prefix_length: int = 0  # how many words say what is run, or 0 if more words could make it run anything

    def not_read_only(self, reason: str) -> None:
        self.reason = self.reason or reason

    def not_understood(self, reason: str) -> None:
        self.not_read_only(reason)
        self.understood = False

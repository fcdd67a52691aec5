"""The workspace files that `secondkey init --starter` starts from. `examples/workspaces` links to three."""

from pathlib import Path

NAMES = ("coding", "support", "files", "database")


def path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.yaml")

"""The names that agents, policy and reviewers know an upstream and its tools by."""

import re
import unicodedata
from itertools import pairwise
from pathlib import PurePath

from .._base.json import digest
from .._http.responses import TOOL_NAME

READ_RESOURCE, GET_PROMPT = "resources/read", "prompts/get"
UPSTREAM_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")

# Model providers take tool names of at most 64 characters, and the digest needs 9.
_STEM_LENGTH = 55
# Programs and subcommands that only start the server that is named after them.
_LAUNCHER = re.compile(r"npx|bunx?|pnpm|yarn|dlx|node|deno|tsx|uvx?|pipx|python[\d.]*|docker|podman|run|exec|env")
# Their options that the server's name can follow. What follows any other may be its value, and a secret.
_BEFORE_NAME = re.compile(r"-[yiqtumISB]+|--(yes|rm|init|interactive|quiet|from|package)|[^-].*|.*=.*")


def of_tool(prefix: str, name: str) -> str:
    """`Create Share` becomes `Create_Share_` and a digest, so that it cannot take another tool's name and rules."""
    if TOOL_NAME.fullmatch(prefix + name) and prefix + name not in (READ_RESOURCE, GET_PROMPT):
        return prefix + name
    return f"{(prefix + _plain(name))[:_STEM_LENGTH]}_{digest(name)[:8]}"


def of_command(command: list[str], identity: str) -> str:
    """A word that a reviewer will recognise, and enough of the identity to tell two such servers apart."""
    program = PurePath(command[0]).stem
    words = [program]
    if _LAUNCHER.fullmatch(program):
        candidates = [word for before, word in pairwise(command) if _BEFORE_NAME.fullmatch(before)]
        plain = [word for word in candidates if re.fullmatch(r"([A-Z]:)?[\w@./\\][\w@./\\ -]*(:[\w.-]+)?", word)]
        words = [PurePath(re.sub(r"(?<=..)[@:][^/]*$", "", word)).stem for word in plain]
    label = next((word for word in words if word and not _LAUNCHER.fullmatch(word)), program)
    return f"{_plain(label)[:31] or 'server'}-{identity[:8]}"


def _plain(text: str) -> str:
    unaccented = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_-]+", "_", unaccented).strip("_-")

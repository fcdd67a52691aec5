"""Diffs and preconditions for the official filesystem server, read through that server.

What is read here goes to Secondkey alone. None of it, error text included, may reach the agent, whose allowlist
may have no tool that reads.
"""

import base64
import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from mcp import MCPError
from pydantic import ValidationError

from .._base.json import digest
from .._execution.snapshots import MAX_SHOWN, Snapshot
from .patches import patched
from .upstream import Upstream, dump

_PATHS = {"write_file": ("path",), "edit_file": ("path",), "move_file": ("source", "destination")}
_MAX_HASHED = 16 * 2**20
# What the API's limit on a body leaves beside the arguments.
_MAX_CHANGES = 14 * 2**20


class _Refused(Exception):
    """The server would not do a read."""


@dataclass(frozen=True)
class File:
    path: str
    #: Differs whenever the file does.
    state: str
    content: bytes | None = field(default=None, repr=False)
    #: Why the content cannot be shown. With neither, there is no file.
    obstacle: str | None = None


@dataclass(frozen=True)
class Preview:
    changes: list[dict[str, Any]] | None = field(default=None, repr=False)
    note: str | None = None


def changes_files(upstream: Upstream, tool: str) -> bool:
    return upstream.server_name == "secure-filesystem-server" and tool in _PATHS


async def read_files(upstream: Upstream, tool: str, arguments: dict[str, Any]) -> dict[str, File]:
    """The files that the call would change, by the argument that names each."""
    if not changes_files(upstream, tool) or (tool == "edit_file" and arguments.get("dryRun") is True):
        return {}
    return {name: await _read(upstream, arguments.get(name)) for name in _PATHS[tool]}


async def preview(upstream: Upstream, tool: str, arguments: dict[str, Any], files: dict[str, File]) -> Preview:
    if not files:
        return Preview()
    for name, file in files.items():
        if file.obstacle:
            return _without_diff(f"the {name} {file.obstacle}")
    if tool == "move_file":
        return _move(files["source"], files["destination"])
    if tool == "edit_file":
        return await _edit(upstream, files["path"], arguments)
    if not isinstance(content := arguments.get("content"), str):
        return _without_diff("the content is not text")
    return _diff([(files["path"], content.encode(errors="replace"))])


def _move(source: File, destination: File) -> Preview:
    if source.content is None:
        return _without_diff("the source does not exist")
    note = None
    if destination.content is not None:
        note = "The destination exists. Some versions of the server refuse such a move; the diff shows the others."
    return _diff([(source, None), (destination, source.content)], note)


async def _edit(upstream: Upstream, file: File, arguments: dict[str, Any]) -> Preview:
    """The server matches loosely and re-indents, so only its own dry run can say what an edit does."""
    if file.content is None:
        return _without_diff("the file does not exist")
    definition = upstream.known_tools.get(f"{upstream.prefix}edit_file")
    # A server that ignored the flag would make the edit, unreviewed.
    if definition is None or "dryRun" not in definition.input_schema.get("properties", {}):
        return _without_diff("this version of the server has no dry run")
    try:
        diff = _text(
            await _ask(upstream, "edit_file", path=arguments["path"], edits=arguments.get("edits"), dryRun=True)
        )
    except _Refused as refusal:
        return _without_diff(f"the server's dry run failed: {refusal}")
    # The server reads a file in this way, and writes back what it read.
    text = file.content.decode(errors="replace").replace("\r\n", "\n")
    if (after := patched(text, diff)) is None:
        return _without_diff("the server's dry run does not match the file")
    note = None
    if any("\r" in each for each in (text, *(edit["newText"].replace("\r\n", "\n") for edit in arguments["edits"]))):
        note = "The text holds lone carriage returns. The diff may miss one at the end of a line."
    return _diff([(file, after.encode())], note)


def _diff(ends: list[tuple[File, bytes | None]], note: str | None = None) -> Preview:
    changes = [{"path": file.path, "before": _side(file.content), "after": _side(after)} for file, after in ends]
    size = len(json.dumps(changes, ensure_ascii=False).encode())
    if size > _MAX_CHANGES or any(len(after or b"") > MAX_SHOWN for _, after in ends):
        return _without_diff("it would be too large")
    return Preview(changes, note)


def _without_diff(cause: str) -> Preview:
    return Preview(note=f"The gateway has no diff for this call: {cause}.")


def _side(content: bytes | None) -> str | dict[str, str] | None:
    return None if content is None else Snapshot.of_bytes(content).side()


async def _read(upstream: Upstream, path: object) -> File:
    if not isinstance(path, str) or not path:
        return File("", "invalid", obstacle="is missing")
    try:
        lines = _text(await _ask(upstream, "get_file_info", path=path)).splitlines()
    except _Refused as refusal:
        if str(refusal).removeprefix("Error: ").startswith(("ENOENT:", "Parent directory does not exist")):
            return File(path, "absent")
        return File(path, "unreadable", obstacle=f"cannot be read: {refusal}")
    facts = dict(line.partition(": ")[::2] for line in lines)
    stamp = "stat:" + digest([facts.get(name) for name in ("size", "created", "modified")])
    try:
        if facts.get("isDirectory") == "true":
            tree = _text(await _ask(upstream, "directory_tree", path=path))
            return File(path, f"tree:{digest(tree)}", obstacle="is a folder")
        # Reading a pipe or a device might never end.
        if facts.get("isFile") != "true":
            return File(path, stamp, obstacle="is not a regular file")
        if int(facts["size"]) > _MAX_HASHED:
            return File(path, stamp, obstacle="is over 4 MiB")
        return _file(path, await _ask(upstream, "read_media_file", path=path))
    except _Refused as refusal:
        return File(path, stamp, obstacle=f"cannot be read: {refusal}")


def _file(path: str, block: dict[str, Any]) -> File:
    """From the one read that gives exact bytes. For all but media, it also says where a link leads."""
    resource = block.get("resource", {})
    content = base64.b64decode(resource["blob"] if resource else block["data"])
    real_path = unquote(urlsplit(resource["uri"]).path) if resource else path
    state = f"{Snapshot.of_bytes(content).fingerprint} {digest(real_path)[:16]}"
    if len(content) > MAX_SHOWN:
        return File(real_path, state, obstacle="is over 4 MiB")
    return File(real_path, state, content)


async def _ask(upstream: Upstream, tool: str, **arguments: Any) -> dict[str, Any]:
    try:
        result = await upstream.read(lambda client: client.call_tool(tool, arguments))
    except (MCPError, ValidationError):
        raise _Refused(f"{tool} gave no usable answer") from None
    block = dump(result.content[0]) if result.content else {}
    if result.is_error or not block:
        raise _Refused(_text(block)[:300])
    return block


def _text(block: dict[str, Any]) -> str:
    return str(block.get("text", ""))

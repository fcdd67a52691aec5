"""`secondkey audit`."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from approvals.queries import evidence
from approvals.rules import access
from audit import exports, filters, sealing, signing
from audit.events import COMMAND_LINE
from audit.exports import Export
from core.errors import SetupError
from secondkey.cli.workspaces import named_or_only_workspace
from workspaces.models import Workspace


class Progress:
    """Counts on stderr: in place on a terminal, and otherwise a line every few seconds."""

    def __init__(self, verb: str, total: int | None = None) -> None:
        self._verb, self._of = verb, "" if total is None else f" of {total:,}"
        self._in_place, self._shown_at, self._count = sys.stderr.isatty(), time.monotonic(), 0

    def add(self, count: int) -> None:
        self._count += count
        if time.monotonic() - self._shown_at >= (0.2 if self._in_place else 5):
            self._show("\r" if self._in_place else "\n")

    def follow(self, export: Export) -> Iterator[bytes]:
        for chunk in export:
            yield chunk
            self.add(export.count - self._count)
        self._show("\n")

    def _show(self, end: str) -> None:
        self._shown_at = time.monotonic()
        noun = "event" if self._count == 1 and not self._of else "events"
        print(f"{self._verb} {self._count:,}{self._of} {noun}.", end=end, file=sys.stderr, flush=True)


def events(arguments: Namespace) -> None:
    workspace, chosen = _workspace(arguments), filters.parse(vars(arguments))
    if chosen.given.keys() & {"from", "to"}:
        print(f"Days are in {chosen.zone}, and the last one is included.", file=sys.stderr)
    export = exports.selection(workspace.id, chosen, arguments.format, by=COMMAND_LINE)
    _print(export if sys.stdout.isatty() else Progress("Exported").follow(export))


def export(arguments: Namespace) -> None:
    workspace, folder = _workspace(arguments), arguments.folder
    log, note, keys = folder / "events.jsonl", folder / "checkpoint.txt", folder / "keys.txt"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # An earlier checkpoint is the very thing that a later export is held against.
        if taken := [each for each in (log, note, keys) if each.exists()]:
            raise SetupError(f"{taken[0]} exists. Keep it, and export into another folder.")
        head = sealing.checkpoint(workspace.id, Progress("Sealed").add)
        _write(
            log, Progress("Exported", head.size).follow(exports.sealed_log(workspace.id, head.size, by=COMMAND_LINE))
        )
        _write(keys, [signing.verifier_keys(workspace.id).encode()])
        _write(note, [head.note.encode()])
    except OSError as error:
        raise SetupError(f"Cannot write to {folder} ({error.strerror}).") from None
    print(f"In {folder}, check it with: secondkey-client verify {log.name} --checkpoint {note.name} --key {keys.name}")


def checkpoint(arguments: Namespace) -> None:
    _print([sealing.checkpoint(_workspace(arguments).id, Progress("Sealed").add).note.encode()])


def keys(arguments: Namespace) -> None:
    _print([signing.verifier_keys(_workspace(arguments).id).encode()])


def take_evidence(arguments: Namespace) -> None:
    request = access.find(_workspace(arguments).requests.all(), arguments.id)
    _print([evidence.take(request, by=COMMAND_LINE).file()])


def _workspace(arguments: Namespace) -> Workspace:
    return named_or_only_workspace(arguments.workspace, question="whose audit log to read")


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    """An export that is cut short leaves no file that could pass for the whole."""
    draft = path.with_name(f"{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


def _print(chunks: Iterable[bytes]) -> None:
    try:
        for chunk in chunks:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail again
        if not isinstance(error, BrokenPipeError):
            raise SetupError(f"Cannot write the output ({error.strerror}).") from None

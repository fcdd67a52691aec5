"""Checks an export of the whole log against its checkpoints, in memory that grows only with its passkeys."""

import codecs
import json
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO

from . import NotVerified
from .notes import Checkpoint
from .passkeys import Passkeys
from .tree import Tree

_LONGEST_LINE = 32 * 2**20
_EXACT = "Every byte is signed, so use the file exactly as it was downloaded."


def verify(file: BinaryIO, source: str, checkpoint: Checkpoint, earlier: Sequence[Checkpoint]) -> list[str]:
    """Returns what was shown to hold."""
    for each in earlier:
        if each.origin != checkpoint.origin:
            raise NotVerified(f"{each.source} is of another log ({each.origin}) than {checkpoint.source}.")
        if each.size > checkpoint.size:
            raise NotVerified(
                f"History shrank: {each.source} covers {each.size:,} events, but {checkpoint.source} only "
                f"{checkpoint.size:,}. Events were dropped, unless these two files are swapped."
            )
    signatures = _Signatures(source)
    count, roots = _roots(file, source, {each.size for each in [*earlier, checkpoint]}, signatures)
    if count < checkpoint.size:
        raise NotVerified(
            f"Events are missing: {source} holds {count:,}, but {checkpoint.source} covers {checkpoint.size:,}. "
            "They were dropped, the download was cut short, or the checkpoint was taken after the export."
        )
    broken = [each for each in sorted(earlier, key=lambda each: each.size) if roots[each.size] != each.root]
    if roots[checkpoint.size] != checkpoint.root:
        wrong = broken[0] if broken else checkpoint
        sound = max((each.size for each in earlier if each.size < wrong.size), default=0)
        raise NotVerified(
            f"{source} does not match the root that {wrong.source} signs: an event in lines {sound + 1:,} to "
            f"{wrong.size:,} was changed, added, removed or moved."
        )
    if broken:
        raise NotVerified(
            f"History was rewritten: the first {broken[0].size:,} events are not those that {broken[0].source} signs, "
            f"although they match {checkpoint.source}."
        )
    if count > checkpoint.size:
        raise NotVerified(
            f"{source} holds {count:,} events. The first {checkpoint.size:,} match {checkpoint.source}, but nothing "
            f"vouches for the rest. Export with size={checkpoint.size}, or give a checkpoint of all {count:,} and "
            "this one as --earlier."
        )
    signed = signatures.conclude()
    grew = [f"History only grew since {each.source}, from {each.size:,} events to {count:,}." for each in earlier]
    return [f"Verified {count:,} events of {checkpoint.origin}, signed by {checkpoint.signed_by}.", *grew, *signed]


class _Signatures:
    """Holds its first fault back until the tree is checked, whose faults say better what was changed."""

    def __init__(self, source: str) -> None:
        self._source, self._passkeys, self._count = source, Passkeys(), 0
        self._fault: NotVerified | None = None

    def read(self, leaf: bytes, number: int) -> None:
        if self._fault or not (b'"assertion"' in leaf or b'"passkey.' in leaf):
            return
        where = f"{self._source}, line {number:,}"
        try:
            self._count += bool(self._passkeys.read(json.loads(leaf), where))
        except (ValueError, RecursionError):
            self._fault = NotVerified(f"{where} is not JSON.")
        except NotVerified as fault:
            self._fault = fault

    def conclude(self) -> list[str]:
        if self._fault:
            raise self._fault
        return [f"Signed approvals, each checked against its enrolled passkey: {self._count:,}."] if self._count else []


def _roots(file: BinaryIO, source: str, sizes: set[int], signatures: _Signatures) -> tuple[int, dict[int, bytes]]:
    tree = Tree()
    roots = {0: tree.root()}
    for line in iter(partial(file.readline, _LONGEST_LINE), b""):
        leaf = line.removesuffix(b"\n")
        if not leaf.startswith(b"{") or not leaf.endswith(b"}") or len(line) == _LONGEST_LINE:
            raise NotVerified(f"{source}, line {tree.size + 1:,}: {_fault(leaf)}")
        tree.add(leaf)
        signatures.read(leaf, tree.size)
        if tree.size in sizes:
            roots[tree.size] = tree.root()
    return tree.size, roots


def _fault(line: bytes) -> str:
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return f"the file was saved as UTF-16. {_EXACT}"
    if line.startswith(codecs.BOM_UTF8):
        return f"it begins with a byte order mark, which no export in JSON Lines does. {_EXACT}"
    if line.endswith(b"\r"):
        return f"its line ending was changed to CRLF or CR. {_EXACT}"
    if line.strip() == b"{":
        return "this is not JSON Lines. If it is an evidence file, leave out --checkpoint, as it holds its own."
    if line.strip() != line or not line:
        return f"it is empty, or has spaces around it. {_EXACT}"
    return "this is not a whole event. The file was cut short or changed, or is not an export in JSON Lines."

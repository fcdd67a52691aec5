"""`secondkey-client verify`: checks an export of the audit log, or the evidence for one call, with no server."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .._base.redaction import one_line
from .._verify import NotVerified, evidence, log, notes

_LARGEST_NOTE = 2**20
_LARGEST_EVIDENCE = 256 * 2**20


def main(argv: list[str]) -> int:
    parser = ArgumentParser(
        prog="secondkey-client verify",
        description="Checks an export of the audit log, or an evidence file, offline. Exits 0 only if all holds.",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="events.jsonl, or an evidence file")
    parser.add_argument(
        "--key", type=Path, metavar="FILE", required=True, action="append", help="verifier keys that you trust"
    )
    parser.add_argument("--checkpoint", type=Path, metavar="FILE", help="the checkpoint of all of events.jsonl")
    parser.add_argument(
        "--earlier",
        type=Path,
        metavar="FILE",
        action="append",
        default=[],
        help="a checkpoint kept from before, to show that history only grew; can be repeated",
    )
    options = parser.parse_args(argv)
    if options.earlier and not options.checkpoint:
        parser.error("--earlier goes with an export of the whole log and its --checkpoint")
    try:
        findings = _verify(options)
    except OSError as error:
        raise NotVerified(one_line(f"Cannot read {error.filename} ({error.strerror}).")) from None
    except NotVerified as error:
        raise NotVerified(one_line(f"NOT VERIFIED. {error}")) from None
    for line in findings:
        print(one_line(line).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 0


def _verify(options: Namespace) -> list[str]:
    keys = [key for path in options.key for key in notes.read_keys(_text(path), str(path))]
    if not options.checkpoint:
        data = _bytes(options.file, _LARGEST_EVIDENCE, "an evidence file. For the whole log, give --checkpoint too")
        return evidence.verify(data, str(options.file), keys)
    paths = [options.checkpoint, *options.earlier]
    checkpoint, *earlier = (notes.read_checkpoint(_text(path), keys, str(path)) for path in paths)
    with options.file.open("rb") as file:
        return log.verify(file, str(options.file), checkpoint, earlier)


def _text(path: Path) -> str:
    """A key or a checkpoint, less what editors and shells do to text. The signature still covers all that is used."""
    data = _bytes(path, _LARGEST_NOTE, "a key or a checkpoint")
    try:
        text = data.decode(json.detect_encoding(data))
        text.encode()
    except UnicodeError:
        raise NotVerified(f"{path} is not UTF-8 text. Download it again, or save it as UTF-8.") from None
    return "".join(f"{line.strip()}\n" for line in text.strip().splitlines())


def _bytes(path: Path, limit: int, what: str) -> bytes:
    with path.open("rb") as file:
        if path.stat().st_size > limit or len(data := file.read(limit + 1)) > limit:
            raise NotVerified(f"{path} is too large to be {what}.")
    return data

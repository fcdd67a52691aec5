"""Verifier keys, signed notes and checkpoints (c2sp.org/signed-note, c2sp.org/tlog-checkpoint)."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from . import NotVerified

_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+(\S+)")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_MAX_SIGNATURES = 100


@dataclass(frozen=True)
class Key:
    # The name and the id, which together pick out its signatures.
    label: str
    public: Ed25519PublicKey


@dataclass(frozen=True)
class Checkpoint:
    source: str
    origin: str
    size: int
    root: bytes
    signed_by: str


def decoded(text: str) -> bytes:
    """Base64 in its one spelling. Anything else gives no bytes."""
    try:
        data = b64decode(text, validate=True)
    except ValueError:
        return b""
    return data if b64encode(data).decode() == text else b""


def read_keys(text: str, source: str) -> list[Key]:
    keys = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line:
            continue
        if not (parts := _KEY.fullmatch(line)):
            raise NotVerified(f"{source}, line {number}: this is not a verifier key, which reads NAME+ID+KEY.")
        name, key_id, material = parts[1], parts[2], decoded(parts[3])
        if len(material) != 33 or material[0] != 1:
            raise NotVerified(f"{source}, line {number}: this is not a whole Ed25519 key.")
        if sha256(name.encode() + b"\n" + material).hexdigest()[:8] != key_id:
            raise NotVerified(f"{source}, line {number}: the key does not match its id, so it was changed.")
        keys.append(Key(f"{name}+{key_id}", Ed25519PublicKey.from_public_bytes(material[1:])))
    if not keys:
        raise NotVerified(f"{source} holds no key.")
    return keys


def open_note(note: str, keys: Sequence[Key], source: str) -> tuple[str, str]:
    """The note's text, and a key that signed it. Signatures of unknown keys count for nothing."""
    if bad := re.search("[\x00-\x09\x0b-\x1f\ud800-\udfff]", note):
        raise NotVerified(f"{source} holds the character U+{ord(bad[0]):04X}, which no checkpoint does.")
    body, gap, rest = note.rpartition("\n\n")
    text, lines = f"{body}\n", rest.removesuffix("\n").split("\n")
    if not gap or not rest.endswith("\n") or len(lines) > _MAX_SIGNATURES:
        raise NotVerified(f"{source} is not a checkpoint, which is text, an empty line, and then signatures.")
    seen, trusted = [], []
    for line in lines:
        if not (parts := _SIGNATURE.fullmatch(line)) or len(signature := decoded(parts[2])) < 5:
            raise NotVerified(f"{source}: a signature line is damaged. It must read `— NAME BASE64`, in UTF-8.")
        seen.append(f"{parts[1]}+{signature[:4].hex()}")
        for key in (key for key in keys if key.label == seen[-1]):
            try:
                key.public.verify(signature[4:], text.encode())
            except InvalidSignature:
                raise NotVerified(f"{source}: the signature is wrong, so the checkpoint was changed.") from None
            trusted.append(key.label)
    if not trusted:
        raise NotVerified(
            f"{source} is signed by {', '.join(seen)}, and by no key that you gave "
            f"({', '.join(key.label for key in keys)}). If the signing key changed, give the key of that time too."
        )
    return text, trusted[0]


def read_checkpoint(note: str, keys: Sequence[Key], source: str) -> Checkpoint:
    text, signed_by = open_note(note, keys, source)
    parts = re.fullmatch(r"(.+)\n(0|[1-9][0-9]{0,19})\n(.+)\n(?:.+\n)*", text)
    if not parts or len(root := decoded(parts[3])) != 32:
        raise NotVerified(f"{source} is signed, but is not a checkpoint: it must hold an origin, a size and a root.")
    return Checkpoint(source, parts[1], int(parts[2]), root, signed_by)

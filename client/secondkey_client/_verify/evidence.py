"""Checks the evidence file for one call. Every field of it is either signed, or derived from what is signed."""

import json
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any

from . import NotVerified, passkeys, tree
from .notes import Checkpoint, Key, decoded, read_checkpoint

FORMAT, FORMAT_WITH_PASSKEYS = "secondkey-evidence-1", "secondkey-evidence-2"
_SHOWN_CHARS = 2000


def verify(data: bytes, source: str, keys: Sequence[Key]) -> list[str]:
    """Returns what was shown to hold."""
    document = _load(data, source)
    more = {"passkeys": list} if document["format"] == FORMAT_WITH_PASSKEYS else {}
    _require(document, source, format=str, approval=str, previews=list, events=list, checkpoint=str, **more)
    checkpoint = read_checkpoint(document["checkpoint"], keys, f"The checkpoint in {source}")
    leaves = [_proven(each, f"{source}, event {n}", checkpoint) for n, each in enumerate(document["events"], 1)]
    events = [json.loads(leaf) for leaf in leaves]
    if not events or events[-1]["event"] != "evidence.exported":
        raise NotVerified(f"{source} does not end with the event that lists the others, so some may be missing.")
    listing = events[-1]
    if _hash(leaves[:-1]) != listing["data"]["events_hash"]:
        raise NotVerified(f"{source}: an event was left out, added or moved since the evidence was taken.")
    if document["approval"] != listing["approval"]:
        raise NotVerified(f"{source} names another request than its events do, which are of {listing['approval']}.")
    for number, each in enumerate(events, 1):
        expected = None if each["event"] == "run.opened" else listing["approval"]
        if (each["run"], each["approval"]) != (listing["run"], expected):
            raise NotVerified(f"{source}, event {number} is in the signed log, but is not about this call.")
    hashes = [each["data"]["preview_hash"] for each in events if "preview_hash" in each["data"]]
    if len(hashes) != len(document["previews"]):
        raise NotVerified(f"{source} holds {len(document['previews'])} previews, but its events name {len(hashes)}.")
    previews = [
        f"Preview {n}: {_preview(each, f'{source}, preview {n}', named, listing['data'])}"
        for n, (each, named) in enumerate(zip(document["previews"], hashes, strict=True), 1)
    ]
    return [
        f"Verified the evidence for the call to {listing['data']['tool']}, request {listing['approval']}.",
        f"Its {len(events)} events are among the {checkpoint.size:,} signed by {checkpoint.signed_by}.",
        *(line for event in events for line in _describe(event)),
        *_signatures(document, source, checkpoint, events),
        *previews,
    ]


def _signatures(document: Any, source: str, checkpoint: Checkpoint, events: list[dict[str, Any]]) -> list[str]:
    entries = {f"{source}, passkey event {n}": each for n, each in enumerate(document.get("passkeys", ()), 1)}
    leaves = {where: _proven(entry, where, checkpoint) for where, entry in entries.items()}
    found = _hash(leaves.values()) if "passkeys" in document else None
    if found != events[-1]["data"].get("passkeys_hash"):
        raise NotVerified(f"{source}: a passkey event was left out, added or moved since the evidence was taken.")
    placed = [(entries[where]["index"], where, json.loads(leaf)) for where, leaf in leaves.items()]
    lines = [
        f"  {each['at']}  {each['event']} by {each['actor']['name']}: {each['data']['passkey']}" for *_, each in placed
    ]
    for number, (entry, event) in enumerate(zip(document["events"], events, strict=True), 1):
        placed.append((entry["index"], f"{source}, event {number}", event))
    return [*passkeys.check_call([(where, event) for _, where, event in sorted(placed)]), *lines]


def _hash(leaves: Iterable[bytes]) -> str:
    return sha256(b"".join(map(tree.hash_leaf, leaves))).hexdigest()


def _load(data: bytes, source: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) != len(pairs):
            raise NotVerified(f"{source} holds a key twice, so two readers could see different things in it.")
        return found

    hint = "For an export of the whole log, give --checkpoint too."
    try:
        document = json.loads(data, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise NotVerified(f"{source} is not an evidence file, as it is not one JSON value ({error}). {hint}") from None
    if not isinstance(document, dict) or document.get("format") not in (FORMAT, FORMAT_WITH_PASSKEYS):
        raise NotVerified(f"{source} is not an evidence file, as its format is not {FORMAT}. {hint}")
    return document


def _require(value: Any, where: str, **fields: type) -> None:
    if not isinstance(value, dict) or value.keys() != fields.keys():
        raise NotVerified(f"{where} must have exactly these fields: {', '.join(fields)}.")
    for name, kind in fields.items():
        if type(value[name]) is not kind:
            raise NotVerified(f"{where}: `{name}` has the wrong type.")


def _proven(entry: Any, where: str, checkpoint: Checkpoint) -> bytes:
    _require(entry, where, index=int, leaf=str, proof=list)
    leaf: bytes = entry["leaf"].encode(errors="surrogatepass")
    proof = [decoded(each) if isinstance(each, str) else b"" for each in entry["proof"]]
    if any(len(each) != 32 for each in proof):
        raise NotVerified(f"{where}: its proof holds something that is not a hash.")
    if not tree.includes(checkpoint.root, checkpoint.size, leaf, entry["index"], proof):
        raise NotVerified(f"{where} is not in the signed log: the event, its index or its proof was changed.")
    return leaf


def _preview(entry: Any, where: str, named: str, listing: dict[str, Any]) -> str:
    erased = named in listing["erased"]
    if isinstance(entry, dict) and entry.get("erased") is not erased:
        raise NotVerified(f"{where}: the sealed events say that it was {'' if erased else 'not '}erased.")
    _require(entry, where, hash=str, erased=bool, content=type(None) if erased else str)
    found = named if erased else sha256(entry["content"].encode(errors="surrogatepass")).hexdigest()
    if not named == found == entry["hash"]:
        raise NotVerified(f"{where} was changed: it is not the one that the sealed events name.")
    if named in listing.get("withheld", ()):
        return "withheld, as it shows a value that has since been declared secret. Only its hash is here."
    if erased:
        return "erased before this evidence was taken. Only its hash is left."
    shown = json.dumps(json.loads(entry["content"])["preview"], ensure_ascii=False)
    return shown if len(shown) <= _SHOWN_CHARS else f"{shown[:_SHOWN_CHARS]}… (the file has the rest)"


def _describe(event: dict[str, Any]) -> Iterator[str]:
    data = event["data"]
    details = "".join(f", {key}: {data[key]}" for key in ("level", "decision", "cause", "reason") if data.get(key))
    if event.get("person") and event["actor"]["type"] == "runner":
        details = f" for {event['person']}{details}"
    yield f"  {event['at']}  {event['event']} by {event['actor']['name']}{details}"
    for rule in data.get("rules", ()):
        yield f"    rule {rule['name']}: {rule['level']}" + (f" when {rule['when']}" if rule.get("when") else "")

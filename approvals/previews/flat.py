"""The preview as JSON, for the API, webhooks and chat cards."""

from collections.abc import Sequence
from typing import Any

from approvals.previews import prompts
from approvals.previews.binary import describe_binary
from approvals.previews.context import ORDINARY, Context, arguments_context, entries, is_unremarkable, items
from approvals.previews.redaction import (
    Repeats,
    are_crlf_files,
    as_text,
    find_hidden,
    find_repeats,
    is_crlf_text,
    spelling,
)
from approvals.previews.spans import MASK_TEXT, Caution


class _Redactor:
    """Walks a call's JSON. It remembers the texts that it has seen, as rows repeat their keys and values."""

    def __init__(self, repeats: Repeats, warnings: set[Caution]) -> None:
        self._repeats, self._warnings = repeats, warnings
        self._keys: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    def redact(self, value: Any, context: Context) -> Any:
        if isinstance(value, str):
            if context.kind:
                return self._text(value, context)
            if value not in self._texts:
                self._texts[value] = self._text(value, ORDINARY)
            return self._texts[value]
        if is_unremarkable(value, context):
            return value
        if isinstance(value, list):
            return [self.redact(child, place) for _, child, place in items(value, context)]
        if isinstance(value, dict):
            return self._object(value, context)
        hidden = find_hidden(value, context)
        return as_text(spelling(value), hidden, self._warnings) if hidden else value

    def _text(self, text: str, context: Context) -> str:
        return as_text(text, find_hidden(text, context, self._repeats), self._warnings, crlf=is_crlf_text(text))

    def _object(self, value: dict[str, Any], context: Context) -> dict[str, Any]:
        shown: dict[str, Any] = {}
        for key, child, place in entries(value, context):
            if key not in self._keys:
                self._keys[key] = as_text(key, find_hidden(key), self._warnings)
            if (name := self._keys[key]) in shown:
                # Two masked keys can read alike. No key of the runner's keeps a bare `⟦`.
                name += f"⟦key {len(shown) + 1}⟧"
            shown[name] = self.redact(child, place)
        return shown


def _text(text: str | None, repeats: Repeats, warnings: set[Caution], *, crlf: bool = False) -> str | None:
    return text and as_text(text, find_hidden(text, ORDINARY, repeats), warnings, crlf=crlf)


def _words(text: str | None, repeats: Repeats, warnings: set[Caution]) -> str | None:
    return text and as_text(*prompts.shown_part(text, repeats), warnings) + (
        prompts.CUT_NOTICE if prompts.is_cut(text) else ""
    )


def _change(change: dict[str, Any], repeats: Repeats, warnings: set[Caution]) -> dict[str, Any]:
    crlf = are_crlf_files(change)
    sides = {part: _side(change.get(part), repeats, warnings, crlf=crlf) for part in ("before", "after")}
    return {"path": _text(change["path"], repeats, warnings), **sides}


def _side(side: Any, repeats: Repeats, warnings: set[Caution], *, crlf: bool) -> Any:
    if not isinstance(side, dict):
        return _text(side, repeats, warnings, crlf=crlf)
    warnings.add(Caution.BINARY_CONTENT)
    binary = describe_binary(side["base64"])
    return {"size": binary.size, "sha256": binary.sha256}


def preview(
    *,
    arguments: dict[str, Any],
    scope: dict[str, str],
    prompt: str | None,
    reason: str | None,
    changes: list[dict[str, Any]],
    secret_paths: Sequence[str] = (),
    public_paths: Sequence[str] = (),
) -> dict[str, Any]:
    """The whole call, with secrets masked and invisible characters made visible."""
    warnings: set[Caution] = set()
    context = arguments_context(secret_paths, public_paths)
    repeats, repeats_in_words = find_repeats(arguments, context)
    redactor = _Redactor(repeats, warnings)
    return {
        "arguments": redactor.redact(arguments, context),
        "scope": redactor.redact(scope, ORDINARY),
        "prompt": _words(prompt, repeats_in_words, warnings),
        "reason": _words(reason, repeats_in_words, warnings),
        "changes": [_change(change, repeats, warnings) for change in changes],
        "warnings": sorted(warning.value for warning in warnings),
    }


def mask_text(text: str) -> str:
    """One string as a preview would show it: secrets masked, and invisible characters made visible."""
    return as_text(text, find_hidden(text), set())


def contains_mask(value: Any) -> bool:
    """Whether any key or string in this JSON contains mask text, whole or in part."""
    if isinstance(value, str):
        return ("⟦" in value or "⟧" in value) and MASK_TEXT.search(value) is not None
    if isinstance(value, dict):
        return any(map(contains_mask, value)) or any(map(contains_mask, value.values()))
    return isinstance(value, list) and any(map(contains_mask, value))

"""How much of a call's `prompt` and `reason` is shown."""

from approvals.previews.context import ORDINARY
from approvals.previews.redaction import Hidden, Repeats, find_hidden
from core import limits

CUT_NOTICE = f"…⟦cut at {limits.WORDS_SHOWN_CHARS:,} characters⟧"


def shown_part(text: str, repeats: Repeats) -> tuple[str, list[Hidden]]:
    """The start of the text, and what to hide in it. A secret that the cut would halve is masked whole."""
    cut = limits.WORDS_SHOWN_CHARS
    hidden = [each for each in find_hidden(text[: limits.WORDS_KEPT_CHARS], ORDINARY, repeats) if each[0] < cut]
    return text[: max(cut, hidden[-1][1]) if hidden else cut], hidden


def is_cut(text: str) -> bool:
    return len(text) > limits.WORDS_SHOWN_CHARS

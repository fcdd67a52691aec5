"""Shows a call to people without showing its secrets or letting it mislead them."""

from approvals.previews.binary import Binary
from approvals.previews.editing import MaskError, editable_json, restore_masks
from approvals.previews.flat import contains_mask, mask_text, preview
from approvals.previews.results import MaskedResult, masked_result
from approvals.previews.shortening import shorten
from approvals.previews.spans import MARKER, Caution, Escape, Lookalike, Mask, Plain, Span, Text
from approvals.previews.structured import (
    Array,
    Change,
    Lines,
    Node,
    Object,
    StructuredPreview,
    split_revealed,
    split_text,
    structured_preview,
)

__all__ = [
    "MARKER",
    "Array",
    "Binary",
    "Caution",
    "Change",
    "Escape",
    "Lines",
    "Lookalike",
    "Mask",
    "MaskError",
    "MaskedResult",
    "Node",
    "Object",
    "Plain",
    "Span",
    "StructuredPreview",
    "Text",
    "contains_mask",
    "editable_json",
    "mask_text",
    "masked_result",
    "preview",
    "restore_masks",
    "shorten",
    "split_revealed",
    "split_text",
    "structured_preview",
]

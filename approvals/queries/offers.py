"""The standing approvals that a request's reviewer is offered, and their reach as people may see it."""

import json
from dataclasses import dataclass
from typing import Any

from approvals import previews
from approvals.content import calls, masking
from approvals.content.calls import Call
from approvals.models import ApprovalRequest
from approvals.rules.reach import commands, folders
from approvals.rules.reach.candidate import Candidate
from core import crypto, strict_json
from workspaces.policy.snapshot import Policy

HIDDEN = "⟦masked⟧"
_LONGEST = 5000


@dataclass(frozen=True)
class Offer:
    pattern: dict[str, Any]
    #: The prefixes, or the folder and then where it really is. A part that the call's preview hides reads `HIDDEN`.
    texts: list[str]
    #: For a folder, the reviewed call's arguments that hold or locate content, and so may vary too.
    content: list[str]

    @property
    def key(self) -> str:
        """Names it in a form, so that a reviewer gets the reach that they read or none."""
        return key_of(self.pattern)

    @property
    def is_folder(self) -> bool:
        return bool(self.pattern["kind"] == folders.KIND)

    def __str__(self) -> str:
        if self.is_folder:
            return f"files under {self.texts[0]}"
        return "commands that start with " + " or ".join(f"“{text}”" for text in self.texts)


def for_request(request: ApprovalRequest, policy: Policy) -> list[Offer]:
    """The best first. Each would have covered this call. Allowing the same arguments again needs no offer.

    Whether a given member may accept one is for `Permissions.why_not_stand`.
    """
    candidate = Candidate(calls.read(request), request, request.run, policy)
    if not candidate.arguments_of_format("shell") and not candidate.arguments_of_format("path"):
        return []
    evaluation = candidate.call.judge(policy, request.run, request)
    if not evaluation.allows_standing:
        return []
    patterns = [*commands.propose(candidate, evaluation), *folders.propose(candidate)]
    found = [describe(pattern, candidate.call, request, policy) for pattern in patterns]
    # Nobody can judge a reach that they cannot read.
    return [offer for offer in found if HIDDEN not in str(offer.texts) and sum(map(len, offer.texts)) <= _LONGEST]


def describe(pattern: dict[str, Any], call: Call, request: ApprovalRequest, policy: Policy) -> Offer:
    """A pattern in the words of the reviewed `call`, masked as its preview is today."""
    preview = masking.preview(request, policy)
    visible = json.dumps([preview["arguments"], preview["scope"]], ensure_ascii=False)

    def masked(parts: list[str], separator: str) -> str:
        shown = (part if json.dumps(part, ensure_ascii=False)[1:-1] in visible else HIDDEN for part in parts)
        text = separator.join(shown)
        return text if HIDDEN in text or previews.mask_text(text) == text else HIDDEN

    if pattern["kind"] == folders.KIND:
        texts = [masked(folder.split("/"), "/") for folder in folders.folders(pattern, call)]
    else:
        texts = [masked(words, " ") for words in commands.prefixes(pattern, call.arguments)]
    content = [name for name in folders.CONTENT if name in call.arguments and pattern["kind"] == folders.KIND]
    return Offer(pattern, texts or [HIDDEN], content)


def key_of(pattern: dict[str, Any]) -> str:
    return crypto.digest("standing offer", strict_json.canonical(pattern))[:16]

"""How observe mode is worded for people."""

from approvals.models import ApprovalRequest
from workspaces.models import Level

#: These follow "would have been".
WOULD_HAVE_BEEN: dict[str, str] = {
    Level.ALLOW: "allowed",
    Level.NOTIFY: "allowed with a notice",
    Level.REVIEW: "held for review",
    Level.DENY: "denied",
}


def fate(request: ApprovalRequest) -> str:
    """Such as "denied", or nothing if observing made no difference to the call."""
    return WOULD_HAVE_BEEN.get(request.would_be or "", "")


def sentence(request: ApprovalRequest) -> str:
    if not request.would_be:
        return ""
    grounds = " and ".join(f"rule {name}" for name in request.would_be_rules or ()) or "the workspace's default"
    return f"With nothing observed, this call would have been {fate(request)} by {grounds}."

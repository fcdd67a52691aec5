"""The name of every audit event. Stored events hold these values, so none may change. `sentences.py` words each."""

from enum import StrEnum


class EventName(StrEnum):
    APPROVAL_REQUESTED = "approval.requested"
    APPROVAL_APPROVED = "approval.approved"
    APPROVAL_DENIED = "approval.denied"
    APPROVAL_EXPIRED = "approval.expired"
    APPROVAL_CANCELLED = "approval.cancelled"
    APPROVAL_STALE = "approval.stale"
    APPROVAL_RUNNING = "approval.running"
    APPROVAL_SUCCEEDED = "approval.succeeded"
    APPROVAL_FAILED = "approval.failed"
    APPROVAL_UNKNOWN = "approval.unknown"
    APPROVAL_STOP_REQUESTED = "approval.stop_requested"

    CALL_CONFLICT = "call.conflict"
    CALL_EDITED = "call.edited"

    VOTE_CAST = "vote.cast"

    REVIEW_ESCALATED = "review.escalated"
    REVIEW_RESET = "review.reset"

    DELIVERY_RETRIED = "delivery.retried"
    DELIVERY_FAILED = "delivery.failed"

    CHANNEL_TESTED = "channel.tested"
    CHANNEL_CREATED = "channel.created"
    CHANNEL_CHANGED = "channel.changed"
    CHANNEL_REMOVED = "channel.removed"

    POLICY_REPLAYED = "policy.replayed"

    VALUE_REVEALED = "value.revealed"

    HOLD_LIFTED = "hold.lifted"

    RECEIPT_RECORDED = "receipt.recorded"
    RECEIPT_CONFLICT = "receipt.conflict"

    RESUME_ACKNOWLEDGED = "resume.acknowledged"

    RUN_OPENED = "run.opened"
    RUN_RESTARTED = "run.restarted"
    RUN_COMPLETED = "run.completed"
    RUN_FAILED = "run.failed"
    RUN_CANCELLED = "run.cancelled"
    RUN_ABANDONED = "run.abandoned"
    RUN_BARRED = "run.barred"

    STANDING_CREATED = "standing.created"
    STANDING_USED = "standing.used"
    STANDING_REVOKED = "standing.revoked"
    STANDING_LAPSED = "standing.lapsed"

    TOKEN_CREATED = "token.created"
    TOKEN_REVOKED = "token.revoked"

    INVITATION_CREATED = "invitation.created"
    INVITATION_REVOKED = "invitation.revoked"
    INVITATION_ACCEPTED = "invitation.accepted"

    ACCOUNT_SIGNED_IN = "account.signed_in"
    ACCOUNT_SIGNED_OUT = "account.signed_out"
    ACCOUNT_SIGN_IN_FAILED = "account.sign_in_failed"

    ADDRESS_PROVEN = "address.proven"

    PASSWORD_SET = "password.set"

    RECOVERY_CODE_USED = "recovery_code.used"

    RECOVERY_CODES_REPLACED = "recovery_codes.replaced"

    TOTP_ENABLED = "totp.enabled"
    TOTP_DISABLED = "totp.disabled"
    TOTP_RESET = "totp.reset"

    CONTENT_ERASED = "content.erased"

    STORE_RESTORED = "store.restored"
    STORE_REWOUND = "store.rewound"
    STORE_REWIND_DISMISSED = "store.rewind_dismissed"

    KEY_ADDED = "key.added"
    KEY_RETIRED = "key.retired"

    AUDIT_EXPORTED = "audit.exported"

    EVIDENCE_EXPORTED = "evidence.exported"

    WORKSPACE_CREATED = "workspace.created"
    WORKSPACE_CHANGED = "workspace.changed"
    WORKSPACE_REMOVED = "workspace.removed"

    MEMBER_CREATED = "member.created"
    MEMBER_CHANGED = "member.changed"
    MEMBER_REMOVED = "member.removed"

    RUNNER_CREATED = "runner.created"
    RUNNER_CHANGED = "runner.changed"
    RUNNER_REMOVED = "runner.removed"

    TOOL_CREATED = "tool.created"
    TOOL_CHANGED = "tool.changed"
    TOOL_REMOVED = "tool.removed"

    RULE_CREATED = "rule.created"
    RULE_CHANGED = "rule.changed"
    RULE_REMOVED = "rule.removed"

    EXAMPLE_CREATED = "example.created"
    EXAMPLE_CHANGED = "example.changed"
    EXAMPLE_REMOVED = "example.removed"

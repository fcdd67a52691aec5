"""Every audit event: its name, and the sentence that people see. Stored events hold the names, so none may change."""

from enum import StrEnum
from typing import Self


class EventName(StrEnum):
    """In a sentence, `{who}` is the actor, and any other field is a key of the event's data."""

    sentence: str

    def __new__(cls, value: str, sentence: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.sentence = value, sentence
        return member

    APPROVAL_REQUESTED = "approval.requested", "{who} asked to run {tool}, and policy said {level}"
    APPROVAL_APPROVED = "approval.approved", "{who} approved the call to {tool}"
    APPROVAL_DENIED = "approval.denied", "{who} denied the call to {tool}"
    APPROVAL_EXPIRED = "approval.expired", "The call to {tool} expired"
    APPROVAL_CANCELLED = "approval.cancelled", "{who} cancelled the call to {tool}"
    APPROVAL_STALE = "approval.stale", "The call to {tool} lost its authority"
    APPROVAL_RUNNING = "approval.running", "{who} claimed the call to {tool}"
    APPROVAL_SUCCEEDED = "approval.succeeded", "{who} reported that the call to {tool} succeeded"
    APPROVAL_FAILED = "approval.failed", "{who} reported that the call to {tool} failed"
    APPROVAL_UNKNOWN = "approval.unknown", "The outcome of the call to {tool} became unknown"
    APPROVAL_STOP_REQUESTED = "approval.stop_requested", "{who} asked the overdue call to {tool} to stop"
    CALL_CONFLICT = "call.conflict", "{who} used the id of an earlier call for another call to {tool}, and was refused"
    CALL_CONTINUED = "call.continued", "{who} went on with the call to {tool} after its question {question}"
    CALL_EDITED = "call.edited", "{who} edited the arguments of the call to {tool}"
    VOTE_CAST = "vote.cast", "{who} voted to {decision}"
    REVIEW_ESCALATED = "review.escalated", "The call to {tool} waited for team {team}, and was escalated to team {to}"
    REVIEW_EXTENDED = "review.extended", "{who} gave the call to {tool} more time"
    STAGE_OPENED = "review.stage_opened", "The call to {tool} went on to stage {stage}"
    STAGE_REOPENED = "review.stage_reopened", "The call to {tool} went back to stage {stage}, and lost any later votes"
    REVIEW_RESET = (
        "review.reset",
        "The call to {tool} lost its votes, as it may have run before the database went back in time",
    )
    VALUE_REVEALED = "value.revealed", "{who} revealed a masked value ({kind})"
    RESULT_OPENED = "result.opened", "{who} opened what the runner reported of a call (outcome: {outcome})"
    HOLD_LIFTED = "hold.lifted", "{who} let a denied call to {tool} be asked again"
    RECEIPT_RECORDED = "receipt.recorded", "{who} sent a receipt that says {outcome}"
    RECEIPT_CONFLICT = "receipt.conflict", "{who} sent a conflicting receipt that says {outcome}"
    RESUME_ACKNOWLEDGED = "resume.acknowledged", "{who} acknowledged a resume command"
    CONTENT_ERASED = "content.erased", "The content of the call to {tool} was erased"

    RUN_OPENED = "run.opened", "{who} opened the run {key}"
    RUN_RESTARTED = "run.restarted", "{who} restarted the run as attempt {attempt}"
    RUN_COMPLETED = "run.completed", "{who} completed the run"
    RUN_FAILED = "run.failed", "{who} ended the run as failed"
    RUN_CANCELLED = "run.cancelled", "{who} cancelled the run"
    RUN_ABANDONED = "run.abandoned", "The run was abandoned"
    RUN_BARRED = "run.barred", "{who} barred the run from restarting"

    PAUSE_CREATED = "pause.created", "{who} paused {covers}"
    PAUSE_LIFTED = "pause.lifted", "{who} lifted the pause of {covers}"

    STANDING_CREATED = "standing.created", "{who} gave a standing approval for {tool}"
    STANDING_USED = "standing.used", "A standing approval by {maker} covered the call"
    STANDING_REVOKED = "standing.revoked", "{who} revoked a standing approval for {tool}"
    STANDING_LAPSED = "standing.lapsed", "A standing approval for {tool} lapsed"

    TOKEN_CREATED = "token.created", "{who} created a token for {holder}"
    TOKEN_REVOKED = "token.revoked", "{who} revoked a token of {holder}"
    INVITATION_CREATED = "invitation.created", "{who} invited {email}"
    INVITATION_REVOKED = "invitation.revoked", "{who} revoked the invitation of {email}"
    INVITATION_ACCEPTED = "invitation.accepted", "{email} accepted an invitation"
    ACCOUNT_SIGNED_IN = "account.signed_in", "{email} signed in"
    ACCOUNT_SIGNED_OUT = "account.signed_out", "{email} signed out"
    ACCOUNT_SIGN_IN_FAILED = "account.sign_in_failed", "A sign-in as {email} failed"
    SIGN_IN_LINK_CREATED = "sign_in_link.created", "{who} made a sign-in link for {email}"
    ADDRESS_PROVEN = "address.proven", "{email} proved their address"
    PASSWORD_SET = "password.set", "{who} set the password of {email}"
    RECOVERY_CODE_USED = "recovery_code.used", "{email} used a recovery code"
    RECOVERY_CODES_REPLACED = "recovery_codes.replaced", "{email} replaced their recovery codes"
    PASSKEY_ENROLLED = "passkey.enrolled", "{email} added the passkey {passkey}"
    PASSKEY_CONFIRMED = "passkey.confirmed", "{who} confirmed the passkey {passkey} of {email}"
    PASSKEY_REVOKED = "passkey.revoked", "{who} stopped the passkey {passkey} of {email} from approving"
    PASSKEY_REMOVED = "passkey.removed", "{who} removed the passkey {passkey} of {email}"
    TOTP_ENABLED = "totp.enabled", "{email} set up an authenticator app"
    TOTP_DISABLED = "totp.disabled", "{email} removed their authenticator app"
    TOTP_RESET = "totp.reset", "{who} removed the authenticator app of {email}"

    WORKSPACE_CREATED = "workspace.created", "{who} created the workspace {name}"
    WORKSPACE_CHANGED = "workspace.changed", "{who} changed the workspace {name}"
    WORKSPACE_REMOVED = "workspace.removed", "{who} removed the workspace {name}"
    MEMBER_CREATED = "member.created", "{who} created the member {name}"
    MEMBER_CHANGED = "member.changed", "{who} changed the member {name}"
    MEMBER_REMOVED = "member.removed", "{who} removed the member {name}"
    RUNNER_CREATED = "runner.created", "{who} created the runner {name}"
    RUNNER_CHANGED = "runner.changed", "{who} changed the runner {name}"
    RUNNER_REMOVED = "runner.removed", "{who} removed the runner {name}"
    TOOL_CREATED = "tool.created", "{who} created the tool {name}"
    TOOL_CHANGED = "tool.changed", "{who} changed the tool {name}"
    TOOL_REMOVED = "tool.removed", "{who} removed the tool {name}"
    RULE_CREATED = "rule.created", "{who} created the rule {name}"
    RULE_CHANGED = "rule.changed", "{who} changed the rule {name}"
    RULE_REMOVED = "rule.removed", "{who} removed the rule {name}"
    EXAMPLE_CREATED = "example.created", "{who} created the example {name}"
    EXAMPLE_CHANGED = "example.changed", "{who} changed the example {name}"
    EXAMPLE_REMOVED = "example.removed", "{who} removed the example {name}"
    CHANNEL_TESTED = "channel.tested", "{who} sent a test through the channel {channel}"
    CHANNEL_CREATED = "channel.created", "{who} created the channel {name}"
    CHANNEL_CHANGED = "channel.changed", "{who} changed the channel {name}"
    CHANNEL_REMOVED = "channel.removed", "{who} removed the channel {name}"
    POLICY_REPLAYED = "policy.replayed", "{who} replayed the {kind} {name} on past calls"

    DELIVERY_RETRIED = "delivery.retried", "{who} retried a delivery through the channel {channel}"
    DELIVERY_FAILED = "delivery.failed", "A message to the channel {channel} was not delivered ({error})"
    STORE_RESTORED = "store.restored", "The database was restored from a backup, and what was open in it was voided"
    STORE_REWOUND = (
        "store.rewound",
        "The database went back in time, or became a copy, and its unused approvals were voided",
    )
    STORE_REWIND_DISMISSED = "store.rewind_dismissed", "{who} dismissed the warning that the database went back in time"
    KEY_ADDED = "key.added", "{who} added the {kind} key {key}"
    KEY_RETIRED = "key.retired", "{who} retired the {kind} key {key}"
    AUDIT_EXPORTED = "audit.exported", "{who} exported the audit log as {format}"
    EVIDENCE_EXPORTED = "evidence.exported", "{who} took the evidence for the call to {tool}"

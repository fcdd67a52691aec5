from approvals.models.content import ContentBlob
from approvals.models.identity import DatabaseIdentity
from approvals.models.inbox import InboxCounter
from approvals.models.memory import Backfill, Share, Subtotal, Total, Trace
from approvals.models.owed import OutboxEntry, ResumeCommand
from approvals.models.pending import PendingCount
from approvals.models.records import AskedTeam, Edit, EffectReceipt, Vote
from approvals.models.request import ApprovalRequest
from approvals.models.standing import StandingApproval
from approvals.models.sweeper import Postponement, SweeperClock, WebClock

__all__ = [
    "ApprovalRequest",
    "AskedTeam",
    "Backfill",
    "ContentBlob",
    "DatabaseIdentity",
    "Edit",
    "EffectReceipt",
    "InboxCounter",
    "OutboxEntry",
    "PendingCount",
    "Postponement",
    "ResumeCommand",
    "Share",
    "StandingApproval",
    "Subtotal",
    "SweeperClock",
    "Total",
    "Trace",
    "Vote",
    "WebClock",
]

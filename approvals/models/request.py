from datetime import datetime
from typing import Any, Literal
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import F, Q

from approvals.models.content import ContentBlob, blob_by_id
from approvals.models.expressions import DigestStart, Unsuccessful
from approvals.models.inbox import CountInboxChange
from approvals.models.open_index import OpenIndex
from approvals.states import CLAIMED, LAPSED, MOVES, OPEN, Decision, Refusal, Status, closed_as
from core import django_internals, limits
from core.quick_rows import QuickRows
from core.triggers import Refuse, never_deleted
from runs import call_ids
from runs.models import Run
from workspaces.models import Level, Runner, Workspace

NEVER_STARTED = "the runner claimed it, and never started the tool"
_LEGAL_MOVES = ", ".join(f"'{start}>{end}'" for start, ends in MOVES.items() for end in ends)
_FROZEN = (
    *("id", "workspace_id", "runner_id", "run_id", "attempt", "call_id", "tool", "created_at"),
    *("original_id", "context_id", "fingerprint", "terms"),
)
_REVIEWED = ("content_id", "preview_id", "digest", "version", "verdict", "requirements")


def blob_key(**options: Any) -> Any:
    key: Any = models.ForeignKey(ContentBlob, models.PROTECT, related_name="+", db_index=False, **options)
    django_internals.follow_with(key, blob_by_id)
    return key


class ApprovalRequest(QuickRows, models.Model):
    """One frozen call and what became of it. Only `transaction.lock.Locked` writes it."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="requests", db_index=False)
    runner = models.ForeignKey(Runner, models.PROTECT, related_name="requests", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="requests", db_index=False)
    # Its run's, so that who may see it is known without a join.
    person = models.EmailField(blank=True, default="", db_default="")
    attempt = models.PositiveIntegerField()
    call_id = models.CharField(max_length=limits.ID_CHARS, null=True)  # noqa: DJ001 (nulls never collide)
    tool = models.CharField(max_length=limits.TOOL_CHARS)
    created_at = models.DateTimeField()

    # The call: see `calls.py` for what each blob and digest covers.
    original: "models.ForeignKey[ContentBlob, ContentBlob]" = blob_key()
    content: "models.ForeignKey[ContentBlob, ContentBlob]" = blob_key()
    context: "models.ForeignKey[ContentBlob | None, ContentBlob | None]" = blob_key(null=True)
    preview: "models.ForeignKey[ContentBlob, ContentBlob]" = blob_key()
    has_changes = models.BooleanField(default=False)
    fingerprint = models.CharField(max_length=64)
    edited_fingerprint = models.CharField(max_length=64, null=True)  # noqa: DJ001 (keeps its index small)
    terms = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)
    version = models.PositiveIntegerField(default=1)

    # What policy said. `requirements` are those of every version together.
    level = models.CharField(max_length=8, choices=Level)
    verdict = models.CharField(max_length=64)
    requirements = models.JSONField(default=list)
    # Where all of them allow the call, only in brief: see `story.matched_rules`.
    rules = models.JSONField(default=list)
    # Observe mode: the level that it would have got, where that differs, and the names of the rules that would set it.
    would_be = models.CharField(max_length=8, choices=Level, null=True)  # noqa: DJ001 (null in the API too)
    would_be_rules = models.JSONField(null=True)
    # The remembering rules that matched its latest version, and why. See `approvals/memory/judging.py`.
    remembered = models.JSONField(null=True)
    # Whether it may have shares or traces, which then follow its status.
    is_counted = models.BooleanField(null=True)
    # What conditions saw as `now`. They run before the lock, so it is a moment earlier than `created_at`.
    judged_at = models.DateTimeField(null=True)
    # The earlier, identical call on account of which a built-in rule denied this one or held it for review.
    repeats = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)
    checked_revision = models.UUIDField()

    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)
    cause = models.TextField(blank=True, help_text="Why it was cut short, if it was.")
    changed_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    start_by = models.DateTimeField()
    # Whether a person has moved those two.
    is_extended = models.BooleanField(null=True)
    # When the agent's host stops waiting, if its hook said so. More time cannot reach past it.
    host_deadline = models.DateTimeField(null=True)
    execution_seconds = models.PositiveIntegerField()
    finish_by = models.DateTimeField(null=True)
    # Whichever of the three deadlines belongs to the current status.
    due_at = models.DateTimeField(null=True)
    # The first of its escalations that is not on the record yet.
    escalate_at = models.DateTimeField(null=True)
    # {stage: time}, for each stage after its first that has opened. See `approvals/rules/stages.py`.
    stages_opened = models.JSONField(null=True)

    decision = models.CharField(max_length=8, choices=Decision, blank=True)
    decided_at = models.DateTimeField(null=True)
    # [{"email", "counts_for"}], in the order of their votes. Empty where policy decided.
    decided_by = models.JSONField(default=list)
    reason = models.TextField(blank=True)
    refusal = models.CharField(max_length=32, choices=Refusal, blank=True)
    standing = models.ForeignKey("StandingApproval", models.PROTECT, null=True, related_name="requests", db_index=False)
    holds_repeats = models.BooleanField(default=False)
    # Its denial invites a new call. It then holds repeats for the same review, and does not deny them.
    asks_for_changes = models.BooleanField(null=True)
    # Shared by identical calls whose callers all still wait in one process, so that none is a retry of another.
    twin_group = models.CharField(max_length=limits.ID_CHARS, null=True)  # noqa: DJ001 (most calls have none)

    claim_hash = models.CharField(max_length=64, null=True)  # noqa: DJ001 (keeps its index small)
    claimed_at = models.DateTimeField(null=True)
    result: "models.ForeignKey[ContentBlob | None, ContentBlob | None]" = blob_key(null=True)
    result_omitted = models.BooleanField(default=False)
    reconciled_by = models.EmailField(blank=True)
    reconciled_note = models.TextField(blank=True)
    erased_at = models.DateTimeField(null=True)
    # When the database was found to have gone back in time while this call waited. It may have run before that.
    rewound_at = models.DateTimeField(null=True)
    # Null in requests from before idempotency keys were derived from the call. Their key is their id.
    has_derived_key = models.BooleanField(null=True, default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "call_id", "attempt"], name="request_once_per_attempt"),
            models.UniqueConstraint(
                fields=["run", "call_id"], condition=~Q(status__in=LAPSED), name="request_one_chance_to_run"
            ),
            models.CheckConstraint(
                condition=Q(status=Status.PENDING, decision="", level=Level.REVIEW)
                | Q(status__in=[Status.APPROVED, *CLAIMED], decision=Decision.APPROVE)
                | Q(status=Status.DENIED, decision=Decision.DENY, refusal__in=Refusal.values)
                | Q(status__in=LAPSED, decision__in=["", Decision.APPROVE]),
                name="request_status_fits_decision",
            ),
            models.CheckConstraint(
                condition=Q(decision="", decided_at=None) | (~Q(decision="") & Q(decided_at__isnull=False)),
                name="request_decision_has_a_time",
            ),
            models.CheckConstraint(
                condition=Q(
                    status__in=CLAIMED, claim_hash__isnull=False, claimed_at__isnull=False, finish_by__isnull=False
                )
                | (~Q(status__in=CLAIMED) & Q(claim_hash=None, claimed_at=None, finish_by=None, result=None)),
                name="request_status_fits_claim",
            ),
            models.CheckConstraint(
                condition=Q(status__in=OPEN, due_at__isnull=False) | (~Q(status__in=OPEN) & Q(due_at=None)),
                name="request_open_has_a_deadline",
            ),
            Refuse(name="request_frozen", on="UPDATE", of=_FROZEN),
            Refuse(
                name="request_changes_only_by_edit",
                on="UPDATE",
                of=_REVIEWED,
                when="NOT (NEW.status = 'pending' AND NEW.version = OLD.version + 1)",
            ),
            Refuse(
                name="request_legal_moves",
                on="UPDATE",
                of=["status"],
                when=f"OLD.status || '>' || NEW.status NOT IN ({_LEGAL_MOVES})",
            ),
            Refuse(
                name="request_one_claim",
                on="UPDATE",
                of=["claim_hash", "claimed_at", "finish_by"],
                when="OLD.claim_hash IS NOT NULL",
            ),
            Refuse(
                name="request_one_result",
                on="UPDATE",
                of=["result_id"],
                when="OLD.status IN ('succeeded', 'failed') AND OLD.result_id IS NOT NULL",
            ),
            *never_deleted("request"),
            CountInboxChange(name="request_joins_inbox", on="INSERT"),
            CountInboxChange(name="request_changes_inbox", on="UPDATE"),
        ]
        indexes = [
            models.Index(
                fields=["workspace", "changed_at"], condition=Q(due_at=None, erased_at=None), name="request_retained"
            ),
            models.Index(fields=["workspace", "created_at", "id"], name="request_by_workspace"),
            models.Index(
                fields=["workspace", "status", "created_at", "id"],
                condition=Q(Unsuccessful("status")),
                name="request_by_status",
            ),
            models.Index(
                fields=["workspace", "created_at", "id"], condition=Q(would_be__isnull=False), name="request_observed"
            ),
            models.Index(fields=["run", "created_at", "id"], name="request_by_run"),
            models.Index(
                fields=["workspace", "person", "created_at", "id"], condition=~Q(person=""), name="request_by_person"
            ),
            models.Index(DigestStart("fingerprint"), F("status"), name="request_identical"),
            models.Index(
                fields=["edited_fingerprint"],
                condition=Q(edited_fingerprint__isnull=False),
                name="request_identical_edited",
            ),
            models.Index(
                fields=["escalate_at"],
                condition=Q(escalate_at__isnull=False, due_at__isnull=False),
                name="request_escalating",
            ),
            models.Index(DigestStart("claim_hash"), condition=Q(claim_hash__isnull=False), name="request_by_claim"),
            OpenIndex(fields=["due_at"], within="workspace", name="request_open"),
            OpenIndex(fields=["run", "due_at"], within="run", name="request_open_in_run"),
            OpenIndex(fields=["runner", "person", "status", "due_at"], within="runner", name="request_open_of_runner"),
        ]

    def __str__(self) -> str:
        return f"{self.tool} ({self.status})"

    @property
    def url(self) -> str:
        return f"{settings.PUBLIC_URL}/requests/{self.id}/"

    @property
    def shown_call_id(self) -> str | None:
        return call_ids.for_people(self.call_id)

    @property
    def submitted_at(self) -> datetime:
        return self.judged_at or self.created_at

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def never_started(self) -> bool:
        """Whether it `failed` before its tool began, as when the agent's host refused it. It had no effect."""
        return self.status == Status.FAILED and self.cause == NEVER_STARTED

    @property
    def edited(self) -> bool:
        return self.version > 1

    @property
    def deciders(self) -> list[str]:
        return [each["email"] for each in self.decided_by]

    @property
    def is_covered(self) -> bool:
        """Whether its decision is a standing approval's, so that nobody saw this call first."""
        return self.standing_id is not None and self.decision == Decision.APPROVE

    @property
    def deadline(self) -> datetime | None:
        by_status = {Status.PENDING: self.expires_at, Status.APPROVED: self.start_by, Status.RUNNING: self.finish_by}
        return by_status.get(Status(self.status))

    def status_at(self, now: datetime) -> Status:
        """The status with its deadline applied, whether or not that is stored yet."""
        overdue = self.due_at is not None and self.due_at <= now
        return closed_as(self.status, Status.EXPIRED) if overdue else Status(self.status)


def has_fingerprint(fingerprint: str) -> Q:
    """Matches the call as it was submitted, or as it was edited."""
    return has_digest("fingerprint", fingerprint) | Q(edited_fingerprint=fingerprint)


def has_digest(column: Literal["fingerprint", "claim_hash"], digest: str) -> Q:
    """An equality that can use the column's index."""
    return Q(**{column: digest, f"{column}__digest_start": digest})

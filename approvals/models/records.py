"""What people and runners said about a request."""

from django.db import models

from approvals.models.content import ContentBlob
from approvals.models.request import ApprovalRequest
from approvals.states import Decision, Outcome
from core.quick_rows import QuickRows
from core.triggers import append_only
from workspaces.models import Member


class Vote(models.Model):
    """A person's say on the current version of a request. An edit clears the votes."""

    request = models.ForeignKey(ApprovalRequest, models.PROTECT, related_name="votes", db_index=False)
    member = models.ForeignKey(Member, models.PROTECT, related_name="votes")
    decision = models.CharField(max_length=8, choices=Decision)
    digest = models.CharField(max_length=64)
    reason = models.TextField(blank=True)
    # The requirements that the voter satisfied when they voted.
    counts_for = models.JSONField(default=list)
    # The length of the voter's `grants` then: see `workspaces.grants`.
    grants_seen = models.PositiveIntegerField(default=0)
    at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["request", "member"], name="vote_once_per_person"),
            models.CheckConstraint(condition=models.Q(decision__in=Decision.values), name="vote_decision_known"),
        ]


class AskedTeam(models.Model):
    """A team that policy asks about a person's call, which its reviewers may therefore see.

    It repeats the request's `requirements` in a form that a list can be filtered by. See `rules/visibility.py`.
    """

    request = models.ForeignKey(ApprovalRequest, models.PROTECT, related_name="asked_teams")
    # Empty for any reviewer.
    team = models.CharField(max_length=100, blank=True)
    # For an escalation: the team is asked only if the request still waits at this time.
    since = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.team or "any reviewer"


class Edit(models.Model):
    """A reviewer's change to the arguments, which made `version`."""

    request = models.ForeignKey(ApprovalRequest, models.PROTECT, related_name="edits", db_index=False)
    member = models.ForeignKey(Member, models.PROTECT, related_name="edits")
    version = models.PositiveIntegerField()
    previous_digest = models.CharField(max_length=64)
    previous_preview = models.ForeignKey(ContentBlob, models.PROTECT, related_name="+", db_index=False)
    content = models.ForeignKey(ContentBlob, models.PROTECT, related_name="+", db_index=False)
    fingerprint = models.CharField(max_length=64)
    at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["request", "version"], name="edit_once_per_version"),
            *append_only("edit"),
        ]


class EffectReceipt(QuickRows, models.Model):
    """The claim holder's word on what happened."""

    request = models.ForeignKey(ApprovalRequest, models.PROTECT, related_name="receipts", db_index=False)
    outcome = models.CharField(max_length=16, choices=Outcome)
    result = models.ForeignKey(ContentBlob, models.PROTECT, null=True, related_name="+", db_index=False)
    result_omitted = models.BooleanField(default=False)
    fingerprint = models.CharField(max_length=64)
    # It came after a person's reconciliation, and says the opposite.
    contradicts = models.BooleanField(default=False)
    at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["request", "outcome"], name="receipt_once_per_outcome"),
            models.CheckConstraint(condition=models.Q(outcome__in=Outcome.values), name="receipt_outcome_known"),
            *append_only("receipt"),
        ]

    def __str__(self) -> str:
        return self.outcome

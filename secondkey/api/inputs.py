"""The bodies and query strings that the API takes."""

import math
from typing import Any

from django.core.validators import RegexValidator
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from approvals.content.calls import Call
from approvals.states import Decision, Outcome, Status
from core import limits
from runs.models import OnDeny, RunStatus
from secondkey.api.fields import (
    Arguments,
    Choice,
    Email,
    Flag,
    Identifier,
    Items,
    Result,
    Side,
    Strict,
    Strings,
    Text,
    Time,
    Whole,
)
from workspaces import validators
from workspaces.policy import patterns

MAX_CHANGES = 1000
MAX_QUESTIONS = 100
MAX_RUN_TOOLS = 1000


def attempt() -> Whole:
    return Whole(default=1, min_value=1, max_value=2**31 - 1, help_text="The run's current attempt.")


def tool(**options: Any) -> Text:
    is_name = RegexValidator(patterns.NAME, f"must be {patterns.ALPHABET}")
    return Text(allow_blank=False, validators=[is_name], **options)


class OpenRun(Strict):
    key = Identifier(help_text="Names the run. Opening a known key returns that run.")
    title = Text(required=False)
    runtime = Identifier(required=False)
    on_behalf_of = Email(required=False)
    tools = Items(
        child=Text(allow_blank=False, validators=[validators.tool_pattern]),
        required=False,
        max_length=MAX_RUN_TOOLS,
        help_text="Narrows the runner's list. An empty list allows nothing.",
    )
    deadline = Time(required=False)
    heartbeat_seconds = Whole(required=False, min_value=1, max_value=limits.MAX_SECONDS)
    on_deny = Choice(OnDeny.values, required=False)
    resumable = Flag(required=False)


class Heartbeat(Strict):
    attempt = attempt()


class EndRun(Strict):
    status = Choice([RunStatus.COMPLETED.value, RunStatus.FAILED.value, RunStatus.CANCELLED.value])
    attempt = attempt()


class RestartRun(Strict):
    attempt = Whole(default=1, min_value=1, max_value=2**31 - 1, help_text="The current attempt plus 1.")
    runtime = Identifier(required=False)
    deadline = Time(required=False)


class Change(Strict):
    path = Text(allow_blank=False, max_length=4096)
    before = Side(default=None, allow_null=True)
    after = Side(default=None, allow_null=True)


class Submit(Strict):
    call_id = Identifier(required=False, help_text="At most once is per call id.")
    tool = tool()
    arguments = Arguments()
    scope = Strings(default=dict, help_text="Where the call acts. Policy sees it.")
    prompt = Text(default=None, allow_null=True)
    reason = Text(default=None, allow_null=True)
    changes = Items(child=Change(), default=list, max_length=MAX_CHANGES)
    preconditions = Strings(default=dict, help_text="To be stated again at the claim.")
    attempt = attempt()
    claim_id = Identifier(required=False, help_text="Claims at once if policy allows a new call.")
    twin_group = Identifier(required=False, help_text="Shared by identical calls whose callers all still wait.")
    queued = Flag(default=False, help_text="It runs after other calls. If policy allows it, it has a day to start.")
    host_seconds = Whole(required=False, min_value=0, help_text="How long the agent's host waits. It limits more time.")


def call_in(body: dict[str, Any]) -> Call:
    """The call that a valid `Submit` holds."""
    return Call(body["tool"], body["arguments"], body["scope"], body["preconditions"], "host_seconds" in body)


class Decide(Strict):
    decision = Choice(Decision.values)
    digest = Text(required=False, help_text="Of the call that was reviewed. Required to approve.")
    reason = Text(default="")
    retry = Flag(default=False, help_text="With a denial and a `reason`: ask for changes, and invite a new call.")


class Extend(Strict):
    expires_at = Time(help_text="The new deadline for a decision.")


class Edit(Strict):
    digest = Identifier()
    arguments = Arguments()


class Claim(Strict):
    claim_id = Identifier(help_text="Random, and known only to the one executor.")
    attempt = attempt()
    preconditions = Strings(default=dict)


class Continue(Strict):
    claim_id = Identifier()
    attempt = attempt()
    question = Whole(min_value=1, max_value=MAX_QUESTIONS, help_text="The question's number within the call.")
    kinds = Items(child=Choice(["elicitation", "sampling"]), default=list, max_length=2)
    answer_digest = Identifier(help_text="A digest of the question and its answer.")


class SendReceipt(Strict):
    claim_id = Identifier()
    outcome = Choice(Outcome.values)
    result = Result(default=None, allow_null=True)
    result_omitted = Flag(default=False)
    not_run = Flag(default=False, help_text="The tool was never started. Only with the outcome `failed`.")

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if data["result_omitted"] and data["result"] is not None:
            raise ValidationError({"result_omitted": "cannot go with a result."})
        if data["not_run"] and data["outcome"] != Outcome.FAILED:
            raise ValidationError({"not_run": "goes only with the outcome `failed`."})
        return data


class Reconcile(Strict):
    outcome = Choice([Outcome.SUCCEEDED.value, Outcome.FAILED.value])
    note = Text(allow_blank=False, help_text="How you know.")


class Pause(Strict):
    reason = Text(allow_blank=False, help_text="Members, channels and the paused agents see it.")
    runner = Text(default=None, allow_null=True, allow_blank=False, help_text="A runner's name. By default, all.")
    tool = Text(default=None, allow_null=True, allow_blank=False, help_text="A name or a pattern. By default, all.")


class Wait(Strict):
    wait = serializers.FloatField(default=0, min_value=0, help_text="Seconds to hold, cut to 60.")

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if math.isnan(data["wait"]):
            raise ValidationError({"wait": "must be a number of seconds."})
        return data | {"wait": min(data["wait"], limits.WAIT_SECONDS)}


class Page(Strict):
    limit = serializers.IntegerField(default=100, min_value=1, max_value=500)
    cursor = Text(default="", help_text="From `next`.")


class ListApprovals(Page):
    status = Choice(Status.values, required=False)
    run = serializers.UUIDField(required=False)
    tool = tool(required=False)


class ListResumes(Page, Wait):
    pass

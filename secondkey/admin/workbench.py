"""Try a call: what policy would say to it. Nothing is stored."""

from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from approvals.content import error_masking
from secondkey.admin import tenancy
from secondkey.admin.fields import following
from secondkey.admin.site import site
from secondkey.forms import once
from workspaces.file import keys
from workspaces.models import Example, Level
from workspaces.policy import patterns, snapshot, trials
from workspaces.policy.evaluation import Evaluation
from workspaces.policy.snapshot import Policy


class CallForm(forms.ModelForm[Example]):
    class Meta:
        model = Example
        fields = ("tool", "arguments", "runner", "scope", "run")
        formfield_callback = following(keys.EXAMPLES)

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self.fields = {"workspace": tenancy.workspace_field(request), **self.fields}
        self.fields["arguments"].help_text = 'A JSON object, such as {"amount": 120}.'
        for name in ("scope", "run"):
            self.fields[name].widget.attrs["rows"] = 2


def try_a_call(request: HttpRequest) -> HttpResponse:
    once.only_reads(request)
    form = CallForm(request)
    outcome = _outcome(snapshot.current(form.cleaned_data["workspace"].pk), form.instance) if form.is_valid() else {}
    return site.page(request, "try", "Try a call", form=form, **outcome)


def _outcome(policy: Policy, call: Example) -> dict[str, Any]:
    trial = trials.try_call(policy, call)
    owner = next((each.owner for each in policy.runners.values() if each.name == call.runner), "")
    interested = {owner, call.run.get("on_behalf_of", "").lower()}
    needed = trial.evaluation.requirements if trial.level == Level.REVIEW else []
    return {
        "trial": replace(trial, grounds=error_masking.masked(trial.grounds, trial.evaluation.violation_keys)),
        "reviewers": [
            (each, sorted(member.email for member in policy.members.values() if each.counts(member, interested)))
            for each in needed
        ],
        "seconds": trial.evaluation.seconds("review_seconds", policy.workspace.review_seconds),
        "rules": _rules(policy, call, trial.evaluation),
    }


def _rules(policy: Policy, call: Example, evaluation: Evaluation) -> list[tuple[Any, str, str]]:
    """(rule, result, why) for each rule that covers the tool, those that count first."""
    errors = {match.rule.name: match.error for match in evaluation.matches}
    rows = []
    for rule in (each for each in policy.rules if patterns.any_matches(each.tools, call.tool)):
        if error := errors.get(rule.name):
            rows.append((rule, "failed", f"It could not be evaluated, which counts against the call: {error}."))
        elif rule.name in errors:
            rows.append((rule, "matched", ""))
        elif rule.runners and call.runner not in rule.runners:
            rows.append((rule, "skipped", f"It covers only {', '.join(rule.runners)}."))
        else:
            rows.append((rule, "skipped", "Its condition is false."))
    return sorted(rows, key=lambda row: row[1] == "skipped")


site.register_page("try/", try_a_call, name="try")

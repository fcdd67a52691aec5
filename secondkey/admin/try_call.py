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
from workspaces.models import Example, Level, Runner
from workspaces.policy import observing, patterns, requirements, snapshot, trials
from workspaces.policy.evaluation import Evaluation
from workspaces.policy.snapshot import Policy


class CallForm(forms.ModelForm[Example]):
    class Meta:
        model = Example
        fields = ("tool", "arguments", "runner", "scope", "run", "at")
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
    runner = next((each for each in policy.runners.values() if each.name == call.runner), Runner())
    person = call.run.get("person", "").lower()
    interested = {runner.owner, call.run.get("on_behalf_of", "").lower(), person}
    needed = requirements.in_turn(trial.evaluation.requirements) if trial.level == Level.REVIEW else []
    by_rules = trial.grounds == trial.evaluation.grounds  # and not by the runner's lists or a schema
    return {
        "trial": replace(trial, grounds=error_masking.masked(trial.grounds, trial.evaluation.violation_keys)),
        "reviewers": [
            (
                each,
                sorted(
                    member.email for member in policy.members.values() if each.counts(member, interested, person=person)
                ),
            )
            for each in needed
        ],
        "seconds": trial.evaluation.seconds("review_seconds", policy.workspace.review_seconds),
        "messages_for_model": trial.evaluation.messages if by_rules and trial.level == Level.DENY else [],
        "is_let_through": by_rules and observing.lets_through(runner, trial.evaluation),
        "would_be": by_rules and observing.would_be(Runner(), trial.evaluation, trial.level),
        "rules": _rules(policy, call, trial.evaluation),
    }


def _rules(policy: Policy, call: Example, evaluation: Evaluation) -> list[tuple[Any, str, str]]:
    """(rule, result, why) for each rule that covers the tool, those that count first."""
    matches = [*evaluation.matches, *(evaluation.if_enforced or evaluation).matches]
    errors = {match.rule.name: match.error for match in matches}
    is_displaced = any(match.displaces_default for match in matches)
    rows = []
    for rule in (each for each in policy.rules if patterns.any_matches(each.tools, call.tool)):
        if rule.observe and rule.name in errors:
            how = f"could not be evaluated ({errors[rule.name]})" if errors[rule.name] else "matched"
            rows.append((rule, "observed", f"It {how}, and changes nothing while it is observed."))
        elif error := errors.get(rule.name):
            rows.append((rule, "failed", f"It could not be evaluated, which counts against the call: {error}."))
        elif rule.name in errors:
            rows.append((rule, "matched", ""))
        elif rule.runners and call.runner not in rule.runners:
            rows.append((rule, "skipped", f"It covers only {', '.join(rule.runners)}."))
        elif rule.otherwise and is_displaced:
            rows.append((rule, "skipped", "It stands in for the default, and an ordinary rule matched."))
        elif rule.remembers:
            rows.append((rule, "skipped", "It does not match a first call like this, but may match a later one."))
        else:
            rows.append((rule, "skipped", "Its condition is false."))
    return sorted(rows, key=lambda row: row[1] == "skipped")


site.register_page("try/", try_a_call, name="try")

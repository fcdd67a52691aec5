"""Why a remembering rule matched, in words that give away neither a masked value nor another person's calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from django.conf import settings

from approvals import previews
from approvals.content.calls import Call, Context, Paths
from approvals.models import ApprovalRequest
from approvals.rules import access, visibility
from core.secret_paths import parse_secret_path
from workspaces.models import Member, Role
from workspaces.policy.snapshot import Policy

_DAY = 86400
_UNITS = {"day": _DAY, "hour": 3600, "minute": 60, "second": 1}
# Anything but `args.a.b[0]` may reach an argument without spelling its name.
_INDIRECT = re.compile(r"""\[(?!\d+\])|\bargs\b(?!\s*\.)|\.\s*(?:map|filter|all|exists\w*|transform\w+)\s*\(""")


@dataclass(frozen=True)
class Reason:
    rule: str
    #: `over`, `after` or `unless_after`
    kind: str
    text: str
    used: str | None = None
    adds: str | None = None
    max: str | None = None
    seconds: int | None = None
    #: The id of the earlier call that set the rule off, if the reader may open it.
    earlier: str | None = None
    observed: bool = False

    @property
    def url(self) -> str | None:
        return self.earlier and f"{settings.PUBLIC_URL}/requests/{self.earlier}/"

    @property
    def heading(self) -> str:
        return f"Rule {self.rule}" + (", which is only observed" if self.observed else "")

    def __str__(self) -> str:
        return f"{self.heading}: {self.text}" + (f" {self.url}" if self.url else "")


def reasons(request: ApprovalRequest, policy: Policy, reader: Member | None = None) -> list[Reason]:
    """As things stood at the submission or the latest edit. Without a `reader`, they are for a room of reviewers."""
    found = [reason for finding in request.remembered or () for reason in _reasons(finding, policy, reader)]
    return [
        replace(each, earlier=None) if each.earlier and not _may_open(each.earlier, request.person, reader) else each
        for each in found
    ]


def number(value: Decimal | str | float) -> str:
    text = format(Decimal(str(value)), "f")
    return text.rstrip("0").rstrip(".") if "." in text else text


def window(seconds: int | None) -> str:
    if not seconds:
        return "in all"
    if seconds == _DAY:
        return "in the last 24 hours"
    unit, size = next((unit, size) for unit, size in _UNITS.items() if seconds % size == 0)
    return f"in the last {unit}" if seconds == size else f"in the last {seconds // size} {unit}s"


def may_show(source: str, tools: Sequence[str], policy: Policy, *figures: str) -> bool:
    """Whether the figures of this `sum` over these tools say nothing of a value that is, or ever was, masked."""
    if "args" not in (words := set(re.findall(r"\w+", source))) and "scope" not in words:
        return True
    declared = [(tool.name, path) for tool in policy.tools for path in tool.secrets]
    declared += [(each.tool, each.path) for each in policy.former_secrets]
    for tool, path in declared:
        names = {step for step in parse_secret_path(path) if step and not step.isdigit()}
        if any(_may_overlap(tool, each) for each in tools) and (names <= words or _INDIRECT.search(source)):
            return False
    # Values that are masked for their name, such as `pin`, or for their shape, such as a card number.
    public = set.intersection(*(set(policy.public_paths(each)) for each in tools))
    probe = dict.fromkeys(words - public, 123456) | {"": [number(each) for each in figures]}
    return not previews.contains_mask(Paths([], []).preview(Call("", probe), Context())["arguments"])


def _may_overlap(one: str, other: str) -> bool:
    if "*" not in one + other:
        return one == other
    heads = one.split("*")[0], other.split("*")[0]
    return max(heads, key=len).startswith(min(heads, key=len))


def _may_open(earlier: str, person: str, reader: Member | None) -> bool:
    """The earlier call is always the same person's."""
    if reader is None:
        return not person
    return visibility.plainly_sees(reader, person) or access.requests_for(reader).filter(pk=earlier).exists()


def _counts_hidden_calls(stated: dict[str, Any], policy: Policy, reader: Member | None) -> bool:
    """Whether the total may hold colleagues' private calls. A reviewer still gets it, as the grounds of their vote."""
    if reader is None or reader.has(Role.REVIEWER) or visibility.sees_everything(reader):
        return False
    return "run.person" not in stated.get("per", ()) and any(each.personal for each in policy.runners.values())


def _reasons(finding: dict[str, Any], policy: Policy, reader: Member | None) -> Iterator[Reason]:
    for kind, stated in finding["stated"].items() if not finding["error"] else ():
        reason = Reason(finding["rule"], kind, "", seconds=stated.get("seconds"), observed=finding["observed"])
        if kind == "over":
            yield _over(replace(reason, max=number(stated["max"])), stated, finding, policy, reader)
        else:
            call = finding[kind]
            yield replace(reason, text=_earlier(kind, stated, call), earlier=call and call["id"])


def _over(
    reason: Reason, stated: dict[str, Any], finding: dict[str, Any], policy: Policy, reader: Member | None
) -> Reason:
    period = "today" if reason.seconds == _DAY else window(reason.seconds)
    figures = finding.get("over")  # retention removes them
    if not figures:
        return replace(reason, text=f"This takes the total past {reason.max} {period}.")
    if not may_show(stated.get("sum", ""), finding["tools"], policy, *figures.values()):
        hidden = "The figures are not shown, as they come from a masked value."
        return replace(reason, text=f"This takes the total past {reason.max} {period}. {hidden}")
    if _counts_hidden_calls(stated, policy, reader):
        hidden = "The figures are not shown, as they may count other people's calls."
        return replace(reason, text=f"This takes the total past {reason.max} {period}. {hidden}")
    used, adds = number(figures["used"]), number(figures["adds"])
    return replace(reason, text=f"{used} of {reason.max} used {period}, and this adds {adds}.", used=used, adds=adds)


def _earlier(kind: str, stated: dict[str, Any], call: dict[str, Any] | None) -> str:
    which = " or ".join(stated["tools"])
    which += f" with the same {' and '.join(stated['same'])}" if stated.get("same") else ""
    where = "by this runner" if stated.get("across") == "runner" else "in this run"
    where += f" {window(stated['seconds'])}" if "seconds" in stated else ""
    if not call:
        return f"No call of {which} had succeeded {where}."
    doubt = (
        " The rule could not be evaluated on that call, which counts against this one." if call["is_doubtful"] else ""
    )
    if kind == "after":
        return f"It follows a call of {which} {where}.{doubt}"
    return f"The latest call of {which} {where} had not succeeded.{doubt}"

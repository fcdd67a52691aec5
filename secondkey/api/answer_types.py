"""The fields of each API answer. mypy holds `answers.py` to them, and `schema.py` derives OpenAPI from them."""

from typing import Annotated, Any, NotRequired, TypedDict

from approvals import states
from approvals.queries.current import WAITING
from runs import models as runs
from workspaces.models import Level
from workspaces.policy import remembering


class Keywords:
    """Extra JSON Schema keywords for an `Annotated` field. A plain dict will not do, as type hints must be hashable."""

    def __init__(self, **values: Any) -> None:
        self.values = values


def doc(text: str) -> Keywords:
    return Keywords(description=text)


Id = Annotated[str, Keywords(format="uuid")]
Time = Annotated[str, Keywords(format="date-time")]
Url = Annotated[str, Keywords(format="uri")]
Status = Annotated[str, Keywords(enum=states.Status.values)]
RunStatus = Annotated[str, Keywords(enum=[*runs.RunStatus.values, WAITING])]
Person = Annotated[str | None, doc("The verified email behind the personal runner token that opened the run.")]


class Run(TypedDict):
    id: Id
    key: str
    status: RunStatus
    attempt: int
    tools: Annotated[list[str], doc("Patterns for what the run may call.")]
    allowlists: Annotated[list[list[str]], doc("A tool must match each of these lists.")]
    title: str | None
    runtime: str | None
    on_behalf_of: str | None
    person: Person
    deadline: Time | None
    heartbeat_seconds: int | None
    on_deny: Annotated[str, Keywords(enum=runs.OnDeny.values)]
    resumable: bool
    observed: Annotated[bool, doc("Its runner is observed: calls that policy would hold or deny are allowed.")]
    created_at: Time
    ended_at: Time | None
    call_id_seed: NotRequired[Annotated[str, doc("What to derive call ids from. For the runner alone.")]]


class Decision(TypedDict):
    verdict: Annotated[str, Keywords(enum=states.Decision.values)]
    by: list[str]
    reason: str | None
    at: Time
    retry: NotRequired[Annotated[bool, doc("The denial asks for changes, and invites a new call.")]]


class Grant(TypedDict):
    arguments: dict[str, Any]
    scope: dict[str, str]
    idempotency_key: str
    seconds: Annotated[float, doc("The time left. Never start after it.")]


class Remembered(TypedDict):
    rule: str
    kind: Annotated[str, Keywords(enum=list(remembering.KEYS))]
    text: str
    used: Annotated[str | None, doc("The total before this call, as an exact decimal. Null if it is hidden or erased.")]
    adds: str | None
    max: str | None
    seconds: int | None
    earlier: Annotated[str | None, doc("The id of the request that set the rule off, if you may see it.")]
    url: Annotated[str | None, doc("That request's page.")]
    observed: bool


class ApprovalRequest(TypedDict):
    id: Id
    run: Id
    person: Person
    attempt: int
    call_id: str | None
    tool: str
    level: Annotated[str, Keywords(enum=Level.values)]
    would_be: Annotated[str | None, doc("The level that it would have got with nothing observed, if that differs.")]
    would_be_rules: Annotated[list[str] | None, doc("The rules that would have set that level. Empty: the default.")]
    status: Status
    code: str | None
    message: Annotated[str, doc("For the model: what happened, and what to do next.")]
    digest: Annotated[str, doc("Names the frozen call. An approval must quote it.")]
    url: Url
    created_at: Time
    expires_at: Time
    start_by: Time
    decision: Decision | None
    edited: bool
    reconciled: bool
    repeats: Annotated[str | None, doc("The identical request that a built-in rule acted on.")]
    result: Annotated[Any, doc("The tool's result. For the runner alone.")]
    result_omitted: bool
    erased: Annotated[bool, doc("Its content is gone, under the workspace's retention period.")]
    grant: Grant | None
    preview: NotRequired[Annotated[dict[str, Any] | None, doc("The call, redacted. For people alone.")]]
    remembered: NotRequired[Annotated[list[Remembered], doc("Why rules that remember matched. For people alone.")]]
    overdue: NotRequired[Annotated[bool, doc("Its grant ran out and nobody stopped it. For the runner alone.")]]
    idempotent: NotRequired[Annotated[bool, doc("Policy says that the tool is. For the runner alone.")]]
    unscoped: NotRequired[Annotated[bool, doc("A gateway's submission met its earlier request, which has no scope.")]]
    unreadable: NotRequired[Annotated[bool, doc("The stored preview or result is damaged.")]]


class OpenedResult(TypedDict):
    status: Status
    result: Annotated[Any, doc("What the runner's receipt held, with secrets masked.")]
    truncated: Annotated[bool, doc("It was too long, so this is its start.")]


class ResumeCommand(TypedDict):
    id: Id
    run: Id
    run_key: str
    run_status: RunStatus
    approval: Id
    call_id: str | None
    status: Status
    decision: Decision | None
    reconciled_by: str | None


class Pause(TypedDict):
    id: Id
    runner: str | None
    tool: str | None
    reason: str
    by: Annotated[str | None, doc("Its maker's email. Null if it was made at the command line.")]
    created_at: Time
    lifted_at: Time | None


class Problem(TypedDict):
    type: str
    title: str
    status: int
    code: str
    detail: str
    field: NotRequired[str]
    approval: NotRequired[ApprovalRequest]

"""An upstream's questions during one granted call: elicitation and sampling, as requests or as `input_required`.

The call stays `running` under its one claim. Each answer is recorded in the audit log before the upstream gets it.
"""

import hmac
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio
from mcp import MCPError, types
from pydantic import TypeAdapter, ValidationError

from .._base.errors import SecondkeyError
from .._base.json import digest
from .._execution.grant import Grant
from .._http.wire import Document
from .callers import Caller

#: The methods that pass, and the capability that each needs. Roots do not: the filesystem server, for one, would
#: replace its allowed folders with them.
KINDS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling"}

_ANSWERS: dict[str, TypeAdapter[types.Result]] = {
    "elicitation/create": TypeAdapter(types.ElicitResult),
    "sampling/createMessage": TypeAdapter(types.CreateMessageResultWithTools),
}
# The last of the grant is kept for the receipt, so that a question that nobody answers leaves no unknown outcome.
_RECEIPT_SECONDS = 5
_MAX_QUESTIONS = 100


class Unanswered(Exception):
    """Its text says why, and completes "The question was not answered: "."""


class InputRequired(Exception):
    """Ends a 2026-07-28 request with a question. The client calls again with its answer."""

    def __init__(self, result: Document) -> None:
        self.result = result


@dataclass
class Question:
    caller: Caller
    requests: dict[str, Document]
    #: The request's id and a secret, which only this caller is given.
    state: str
    responses: dict[str, Document] | None = None
    problem: str = ""
    is_sent: bool = False
    closed: anyio.Event = field(default_factory=anyio.Event)

    async def send(self) -> None:
        """Runs in the caller's own task, and so ends when the caller leaves."""
        self.is_sent = True
        if self.caller.is_modern:
            result = {"resultType": "input_required", "inputRequests": self.requests, "requestState": self.state}
            raise InputRequired(result)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._ask_directly)
                await self.closed.wait()
                tasks.cancel_scope.cancel()
        finally:
            self.close("its caller has left")

    def answer(self, responses: dict[str, Document]) -> None:
        """Takes only what was asked for. Raises MCPError, and stays open, if any of that is missing."""
        taken = {}
        for name, request in self.requests.items():
            try:
                _ANSWERS[request["method"]].validate_python(responses.get(name), by_name=False)
            except ValidationError:
                raise MCPError(types.INVALID_PARAMS, f"inputResponses has no valid answer to {name[:128]}.") from None
            taken[name] = _without_meta(responses[name])
        if not self.closed.is_set():
            self.responses = taken
            self.closed.set()

    def close(self, problem: str) -> None:
        self.problem = self.problem or problem
        self.closed.set()

    async def _ask_directly(self) -> None:
        try:
            self.answer({name: await self.caller.ask(request) for name, request in self.requests.items()})
        except Exception:
            # The client's own words stay here, as they would reach the upstream unrecorded.
            self.close("the agent's client refused it, or gave no valid answer")


class Dialogue:
    def __init__(
        self,
        request_id: str,
        grant: Grant,
        *,
        addressee: Callable[[], Caller | None],
        wake: Callable[[], None],
        record: Callable[[int, list[str], str], Awaitable[None]],
    ) -> None:
        """`addressee` gives the one caller that can be asked now. `record` takes a number, kinds and a digest."""
        self._request_id = request_id
        self._addressee, self._wake, self._record = addressee, wake, record
        self._deadline = anyio.current_time() + grant.seconds_left - min(_RECEIPT_SECONDS, grant.seconds_left / 3)
        self._question: Question | None = None
        self._count = 0
        self._one_at_a_time = anyio.Lock()
        self._why_ended = ""

    @property
    def caller(self) -> Caller | None:
        return None if self._why_ended else self._addressee()

    @property
    def open_question(self) -> Question | None:
        return self._question if self._question and not self._question.closed.is_set() else None

    async def ask(self, requests: dict[str, Document]) -> dict[str, Document]:
        """With no requests, it only records that the call goes on. Raises `Unanswered`."""
        if any(each["method"] not in KINDS for each in requests.values()):
            raise Unanswered("the gateway does not pass on roots")
        problem = "the call's time limit came first"
        with anyio.CancelScope(deadline=self._deadline):
            async with self._one_at_a_time:
                if self._count == _MAX_QUESTIONS:
                    raise Unanswered(f"a call may ask {_MAX_QUESTIONS} at most")
                responses = await self._collect(requests) if requests else {}
                self._count += 1
                kinds = sorted({KINDS[each["method"]] for each in requests.values()})
                try:
                    await self._record(self._count, kinds, digest([requests, responses]))
                    return responses
                except SecondkeyError as error:
                    problem = f"Secondkey did not record the answer ({error.code})"
        raise Unanswered(problem)

    def take_answer(self, caller: Caller) -> bool:
        """Whether the caller has come back with the answer to the open question. A state is good for one answer."""
        question = self.open_question
        if not question or not hmac.compare_digest(question.state.encode(), (caller.state or "").encode()):
            return False
        question.answer(caller.responses)
        caller.continues(question.caller)
        return True

    def end(self, why: str) -> None:
        self._why_ended = why
        if self._question:
            self._question.close(why)

    async def _collect(self, requests: dict[str, Document]) -> dict[str, Document]:
        if (caller := self.caller) is None:
            raise Unanswered(self._why_ended or "its call does not have exactly one caller")
        requests = {name: _for(caller, request) for name, request in requests.items()}
        self._question = question = Question(caller, requests, f"{self._request_id}.{secrets.token_urlsafe(16)}")
        self._wake()
        try:
            await question.closed.wait()
        finally:
            question.close("it was withdrawn")
        if question.responses is None:
            raise Unanswered(question.problem)
        return question.responses


def _for(caller: Caller, request: Document) -> Document:
    """The request as this caller can take it. Raises `Unanswered` if its client did not declare the capability."""
    kind, params = KINDS[request["method"]], _without_meta(request["params"])
    params.pop("task", None)
    needs: Document = {}
    if kind == "elicitation":
        needs[params.get("mode", "form")] = {}
        if "url" in needs and not caller.is_modern:
            params.setdefault("elicitationId", secrets.token_urlsafe(16))
    elif params.get("tools") or params.get("toolChoice"):
        needs["tools"] = {}
    if not caller.declares({kind: needs}):
        raise Unanswered(f"the agent's client does not support this kind of {kind}")
    return {"method": request["method"], "params": params}


def _without_meta(document: Document) -> Document:
    return {name: value for name, value in document.items() if name != "_meta"}

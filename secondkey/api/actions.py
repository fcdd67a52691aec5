"""What runners and reviewers do to a request."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from approvals.actions import continuations, receipts
from approvals.actions.cancel import cancel_request
from approvals.actions.claim import claim
from approvals.actions.decide import decide
from approvals.actions.edit import edit
from approvals.actions.extend import extend
from approvals.actions.open_result import open_result
from approvals.models import ApprovalRequest
from approvals.rules import access
from approvals.states import Decision, Outcome
from secondkey.api import answer_types, answers, inputs
from secondkey.api.base import ApiView, answer
from secondkey.api.schema import APPROVAL, RESULT, route
from workspaces.models import Member, Role


class Action(ApiView):
    def find(self, id: UUID) -> ApprovalRequest:
        return access.request_to_change(self.principal, id)

    def find_to_review(self, id: UUID) -> tuple[ApprovalRequest, Member]:
        found = self.find(id)
        return found, access.require_own_or_role(self.principal, found, Role.REVIEWER)


class Decide(Action):
    @route("decide", "Approve, deny or ask for changes (reviewer or requester)", APPROVAL, body=inputs.Decide)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found, member = self.find_to_review(id)
        body = self.body(inputs.Decide)
        found = decide(found, Decision(body.pop("decision")), by=member, **body)
        return answer(answers.approval_as_far_as_readable(found, member))


class Edit(Action):
    @route("edit", "Change the arguments of a pending request (reviewer or requester)", APPROVAL, body=inputs.Edit)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found, member = self.find_to_review(id)
        return answer(answers.approval(edit(found, by=member, **self.body(inputs.Edit)), member))


class Extend(Action):
    @route("extend", "Give a pending request more time (whoever may deny it)", APPROVAL, body=inputs.Extend)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found, member = self.find_to_review(id)
        found = extend(found, self.body(inputs.Extend)["expires_at"], by=member)
        return answer(answers.approval_as_far_as_readable(found, member))


class Claim(Action):
    @route("claim", "Take the one grant to run an approved call", APPROVAL, body=inputs.Claim)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found, runner = self.find(id), access.require_runner(self.principal)
        found, grant = claim(found, by=runner, **self.body(inputs.Claim))
        return answer(answers.approval(found, runner, grant))


class Continue(Action):
    @route("continue_call", "Record the answer to a running tool's question", APPROVAL, body=inputs.Continue)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found, runner = self.find(id), access.require_runner(self.principal)
        body = self.body(inputs.Continue)
        attempt = body.pop("attempt")
        found = continuations.record(found, continuations.Continuation(**body), by=runner, attempt=attempt)
        return answer(answers.approval(found, runner))


class Receipt(Action):
    @route("send_receipt", "Store what happened", APPROVAL, body=inputs.SendReceipt)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found, runner = self.find(id), access.require_runner(self.principal)
        body = self.body(inputs.SendReceipt)
        receipt = receipts.Receipt(outcome=Outcome(body.pop("outcome")), **body)
        return answer(answers.approval(receipts.record(found, receipt, by=runner), runner))


class Cancel(Action):
    @route("cancel", "Cancel a request (its runner, whoever may deny it, or an admin)", APPROVAL)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found = self.find(id)
        self.body()
        return answer(answers.approval_as_far_as_readable(cancel_request(found, by=self.principal), self.principal))


class Reconcile(Action):
    @route(
        "reconcile", "Record what became of an unknown outcome (reviewer or requester)", APPROVAL, body=inputs.Reconcile
    )
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found, member = self.find_to_review(id)
        body = self.body(inputs.Reconcile)
        found = receipts.reconcile(found, Outcome(body["outcome"]), by=member, note=body["note"])
        return answer(answers.approval_as_far_as_readable(found, member))


class OpenResult(ApiView):
    """A POST, because it is audited."""

    @route("open_result", "Open a failed call's error, or a shared result (whoever could have denied it)", RESULT)
    def post(self, request: HttpRequest, id: UUID) -> HttpResponse:
        found = access.request_for(self.principal, id)
        member = access.require_own_or_role(self.principal, found, Role.REVIEWER)
        self.body()
        found, shown = open_result(found, by=member)
        return answer(answer_types.OpenedResult(status=found.status, result=shown.value, truncated=shown.truncated))

"""Sends one call's receipt, and keeps it on disk while the server is out of reach."""

from .._base.errors import ConfigurationError, SecondkeyError, Unavailable, UnexpectedAnswer
from .._base.request_state import RequestState
from .._http.effects import Outage, Steps
from .._http.responses import read_request, unexpected
from .._http.wire import ApiSession, Document
from . import kept_receipts


class ReceiptSender:
    def __init__(self, api: ApiSession, request_id: str, claim_id: str, outcome: str, fields: Document) -> None:
        """`fields` are those of `Receipt.stored`."""
        self._api, self._request_id = api, request_id
        self.body: Document = {"claim_id": claim_id, "outcome": outcome, **fields}
        self.is_kept = False
        #: Why the server would not store the result, if the receipt had to go without it.
        self.result_refusal: SecondkeyError | None = None
        self._has_tried_to_keep = False

    def keep(self) -> None:
        """Write it to disk, so that a later call sends it if this process cannot."""
        if not self._has_tried_to_keep:
            self._has_tried_to_keep = True
            self.is_kept = kept_receipts.keep(self._api.settings, self._request_id, self.body)

    def send(self, *, brief: bool = False) -> Steps[RequestState]:
        try:
            stored = yield from self._api.retrying(lambda: self._attempt(brief), brief=brief)
        except SecondkeyError as error:
            if "result" in self.body and kept_receipts.is_about_the_result(error):
                self.body, self.result_refusal = kept_receipts.without_result(self.body), error
                return (yield from self.send(brief=brief))
            if not _may_be_accepted_later(error):
                self._forget()
            raise
        self._forget()
        return stored

    def _attempt(self, brief: bool) -> Steps[RequestState]:
        try:
            return (yield from self._post(brief))
        except BaseException as error:
            # At the first failure, as the process may be killed during the retries.
            if _may_be_accepted_later(error):
                self.keep()
            raise

    def _post(self, brief: bool) -> Steps[RequestState]:
        path = f"/approvals/{self._request_id}/receipt"
        try:
            stored = read_request((yield from self._api.request_once("POST", path, self.body, brief=brief)))
            if stored.id != self._request_id or stored.status != self.body["outcome"]:
                raise unexpected("does not confirm the receipt")
        except UnexpectedAnswer as error:
            if error.http_status == 413:
                raise
            # The tool has already run, so a malformed answer is retried like an outage.
            raise Outage("an answer that does not confirm the receipt") from error
        return stored

    def _forget(self) -> None:
        if self.is_kept:
            self.is_kept = False
            kept_receipts.forget(self._api.settings, self._request_id)


def _may_be_accepted_later(error: BaseException) -> bool:
    """Whether a receipt is worth keeping: it did not arrive, or only the token was refused."""
    return not isinstance(error, SecondkeyError) or isinstance(error, Unavailable | ConfigurationError)

"""Audit exports and evidence files as HTTP downloads, for the API and the portal."""

import threading
from collections.abc import Callable, Iterator

from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from approvals.queries import evidence
from audit.exports import Export
from core.errors import Unavailable

TEXT = "text/plain; charset=utf-8"

# A streamed download occupies a worker thread until it ends, so downloads may use only half of the threads.
streams = threading.BoundedSemaphore(max(1, settings.THREADS // 2))


class _Stream:
    """Releases the semaphore on `close()`. A generator's `finally` would not run if it was never started."""

    def __init__(self, export: Export) -> None:
        self._export, self._open = export, True

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._export)

    def close(self) -> None:
        if self._open:
            self._open = False
            streams.release()


def streamed(begin: Callable[[], Export], filename: str) -> HttpResponseBase:
    if not streams.acquire(blocking=False):
        raise Unavailable("Too many exports are under way. Try again when one has finished.")
    try:
        export = begin()
    except BaseException:
        streams.release()
        raise
    response = StreamingHttpResponse(_Stream(export), content_type=export.format.media_type)
    if export.size is not None:
        response["Secondkey-Log-Size"] = export.size
    return download(response, filename)


def download(response: HttpResponseBase, filename: str) -> HttpResponseBase:
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    return response


def evidence_file(taken: evidence.Evidence) -> HttpResponseBase:
    return download(HttpResponse(taken.file(), content_type="application/json"), f"evidence-{taken.request.id}.json")

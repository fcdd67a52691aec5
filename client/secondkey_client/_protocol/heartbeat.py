"""The heartbeat thread, which tells the server that a run's process is alive."""

import os
import threading
from contextlib import suppress

from .._base import timings
from .._base.errors import SecondkeyError, UnexpectedAnswer
from .._base.log import logger
from .._http.drivers import BlockingDriver
from .._http.effects import Outage
from .._http.responses import RunState
from .._http.wire import ApiSession


class Heartbeat:
    """Beats from a thread, in async programs too, so that a busy tool does not get its run abandoned."""

    def __init__(self, api: ApiSession, run: RunState, timeout: float) -> None:
        self._api = api
        self._run = run
        self._interval = max(timeout / timings.HEARTBEATS_PER_TIMEOUT, 0.05)
        self._stopped = threading.Event()
        self._process = os.getpid()
        threading.Thread(target=self._beat, name="secondkey-heartbeat", daemon=True).start()

    def stop(self) -> None:
        # A forked process has no such thread, and may have inherited the event's lock in use.
        if os.getpid() == self._process:
            self._stopped.set()

    def _beat(self) -> None:
        path, body = f"/runs/{self._run.id}/heartbeat", {"attempt": self._run.attempt}
        try:
            with BlockingDriver(self._api.settings) as driver:
                while not self._stopped.is_set():
                    # The next beat is the retry.
                    with suppress(Outage, UnexpectedAnswer):
                        driver.drive(self._api.request_once("POST", path, body, brief=True))
                    self._stopped.wait(self._interval)
        except SecondkeyError as error:
            if not self._stopped.is_set():
                logger().warning("Secondkey refused a heartbeat of run %s: %s", self._run.id, error)

"""The Celery app: `celery -A secondkey worker`, and `celery -A secondkey beat`."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

from celery import Celery, concurrency, signals
from celery.concurrency import prefork
from django.conf import settings
from django.db import close_old_connections

from core.errors import SetupError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "secondkey.settings")
# Django's checks would load every page, admin and the API, which no worker serves.
os.environ.setdefault("CELERY_SKIP_CHECKS", "true")
try:
    if not settings.REDIS_URL:
        raise SetupError("Celery needs SECONDKEY_REDIS_URL. Without Redis, the server runs the sweeps itself.")
except SetupError as error:
    sys.exit(f"secondkey: {error}")

app = Celery("secondkey")
app.conf.update(
    broker_url=settings.REDIS_URL,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="secondkey",
    task_ignore_result=True,
    worker_hijack_root_logger=False,
    # Or Celery closes the process's whole pool around every task, under the courier's threads.
    CELERY_DB_REUSE_MAX=sys.maxsize,
    beat_scheduler="secondkey.beat:Scheduler",
    beat_schedule={
        # A pass that no worker took in time is dropped: the next one does the same work.
        "sweep": {"task": "secondkey.sweep", "schedule": settings.SWEEP_SECONDS, "options": {"expires": 5}}
    },
)


@app.task(name="secondkey.sweep")
def sweep() -> None:
    from approvals import sweeps

    try:
        sweeps.run_pass()
    finally:
        close_old_connections()


@signals.worker_init.connect
def _prepare(sender: Any, **_: Any) -> None:
    import django

    django.setup()
    for module in ("approvals.sweeps", "secondkey.channels.courier"):  # once, and not in each forked process
        import_module(module)
    from secondkey import startup
    from secondkey.operations.models import require_in_service

    try:
        startup.prepare_patiently()
        require_in_service()  # or the sweeps would expire what a restore has yet to void, and so say that it never ran
    except SetupError as error:
        sys.exit(f"secondkey: {error}")  # Celery would log an ordinary exception here, and carry on
    startup.release_connections()
    gc.freeze()  # what start-up made stays for good, and forked processes can go on sharing its pages
    # Threads, so that a channel that hangs takes no place in the pool; and never in a process that goes on to fork.
    # Connected only now, so that it comes after Celery has closed the connections of a new process.
    forks = issubclass(concurrency.get_implementation(sender.pool_cls), prefork.TaskPool)
    (signals.worker_process_init if forks else signals.worker_ready).connect(_start_courier)


def _start_courier(**_: Any) -> None:
    from secondkey.channels.courier import Courier

    courier = Courier()
    courier.start()
    for stopping in (signals.worker_process_shutdown, signals.worker_shutdown):
        stopping.connect(lambda **_: courier.stop(), weak=False)

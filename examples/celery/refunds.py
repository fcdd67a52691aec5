"""A Celery task that frees its worker while a refund waits for review.

pip install 'celery[redis]'
secondkey apply examples/workspaces/support-agent.yaml
export SECONDKEY_TOKEN=$(secondkey token create --workspace support --runner support-agent)
export CELERY_BROKER_URL=redis://127.0.0.1:6379/0
cd examples/celery
celery --app refunds worker &
celery --app refunds call refunds.refund_order --args '["A-1", 120]'
"""

import os

from celery import Celery

from secondkey_client import Client, Paused, Unavailable, current_grant

# Well under the rule's `start_seconds`, or an approval could expire between two tries.
POLL_SECONDS = float(os.environ.get("POLL_SECONDS", "15"))

app = Celery("refunds")
app.conf.worker_redirect_stdouts = False


def refund(order: str, amount: float) -> dict[str, str]:
    # A real tool would pass the key to its payment service.
    print(f"Paying {amount} for {order}", flush=True)
    return {"payment": current_grant().idempotency_key}


# With late acknowledgement, a task whose worker dies is delivered again. The call still runs at most once.
@app.task(bind=True, acks_late=True, reject_on_worker_lost=True, max_retries=None)
def refund_order(self, order: str, amount: float) -> str:
    try:
        with Client(retry_seconds=5).run(f"refund-{order}") as run:
            outcome = run.call(refund, {"order": order, "amount": amount}, call_id="refund", wait=0)
    except (Paused, Unavailable) as error:
        raise self.retry(exc=error, countdown=POLL_SECONDS) from error
    if outcome.status in ("pending", "running"):
        raise self.retry(countdown=POLL_SECONDS)
    print(f"{order}: {outcome.status}", flush=True)
    return outcome.status

"""DBOS workflows that free their place in the queue while a refund waits for review.

pip install dbos
secondkey apply examples/workspaces/support-agent.yaml
export SECONDKEY_TOKEN=$(secondkey token create --workspace support --runner support-agent)
python examples/dbos/refunds.py A-1=120 A-2=20
"""

import os
import sys
import threading

from dbos import DBOS, SetEnqueueOptions, SetWorkflowID

from secondkey_client import Client, Paused, Unavailable, current_grant

# Well under the rule's `start_seconds`, or an approval could expire between two tries.
POLL_SECONDS = float(os.environ.get("POLL_SECONDS", "15"))


def refund(order: str, amount: float) -> dict[str, str]:
    # A real tool would pass the key to its payment service.
    print(f"Paying {amount} for {order}", flush=True)
    return {"payment": current_grant().idempotency_key}


# DBOS runs a step again if its process dies. The call still runs at most once.
@DBOS.step()
def try_refund(order: str, amount: float) -> str:
    try:
        with Client(retry_seconds=5).run(f"refund-{order}") as run:
            return run.call(refund, {"order": order, "amount": amount}, call_id="refund", wait=0).status
    except (Paused, Unavailable):
        return "pending"


@DBOS.workflow()
def refund_order(order: str, amount: float) -> None:
    status = try_refund(order, amount)
    if status in ("pending", "running"):
        # DBOS.sleep would keep this workflow's thread and its place in the queue.
        with SetEnqueueOptions(delay_seconds=POLL_SECONDS):
            DBOS.enqueue_workflow("refunds", refund_order, order, amount)
    else:
        print(f"{order}: {status}", flush=True)


if __name__ == "__main__":
    DBOS(config={"name": "refunds", "system_database_url": "sqlite:///refunds.sqlite"})
    DBOS.launch()
    DBOS.register_queue("refunds", worker_concurrency=1)
    for argument in sys.argv[1:]:
        order, amount = argument.split("=")
        with SetWorkflowID(f"refund-{order}"):
            DBOS.enqueue_workflow("refunds", refund_order, order, float(amount))
    threading.Event().wait()

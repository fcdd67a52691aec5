"""Prometheus metrics. Each scrape reads the database, so every process gives the same answer."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Min, QuerySet
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from approvals.models import ApprovalRequest
from approvals.queries import current
from approvals.states import Status
from audit.models import Unsealed
from core import clock
from secondkey.channels.models import Delivery, State
from secondkey.operations import vitals
from workspaces.models import Workspace


class StoreCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, names = clock.now(), dict(Workspace.objects.values_list("pk", "name"))

        def gauge(name: str, summary: str, values: dict[Any, Any]) -> GaugeMetricFamily:
            family = GaugeMetricFamily(f"secondkey_{name}", summary, labels=["workspace"])
            for pk, workspace in names.items():
                family.add_metric([workspace], values.get(pk, 0))
            return family

        # Naming the workspaces lets an index find a status without a look at every finished request.
        requests = ApprovalRequest.objects.filter(workspace_id__in=list(names))
        pending, unknown = (current.with_status(requests, each, now) for each in (Status.PENDING, Status.UNKNOWN))
        ages = {pk: (now - oldest).total_seconds() for pk, oldest in _each(pending, Min("created_at")).items()}
        failed = Delivery.objects.filter(state=State.FAILED)
        retrying = Delivery.objects.filter(due_at__isnull=False).exclude(error="")
        yield gauge("pending_requests", "Calls that wait for a person.", _each(pending))
        yield gauge("oldest_pending_seconds", "How long the oldest of them has waited.", ages)
        yield gauge("unknown_requests", "Calls whose outcome nobody has established.", _each(unknown))
        yield gauge("unsealed_events", "Audit events that no checkpoint covers yet.", _each(Unsealed.objects.all()))
        yield gauge("failed_deliveries", "Messages that a channel gave up on, while they are kept.", _each(failed))
        yield gauge("retrying_deliveries", "Messages that failed, and will be tried again.", _each(retrying))
        lag = vitals.sweep_lag()
        seconds = float("inf") if lag is None else lag.total_seconds()
        yield GaugeMetricFamily("secondkey_sweep_lag_seconds", "Time since the sweeps last passed.", seconds)


def _each(rows: QuerySet[Any], measure: Min | None = None) -> dict[Any, Any]:
    return dict(rows.order_by().values_list("workspace_id").annotate(value=measure or Count("pk")))

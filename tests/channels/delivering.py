"""The courier's work, done in the test's own thread, so that the test can go on when it is finished."""

from secondkey.channels import clock_steps, courier, maintenance, routing, sending
from secondkey.channels.lease import Lease
from workspaces.models import Channel


def deliver_due():
    holder = Lease().holder
    clock_steps.recover()
    maintenance.owe_checkpoints(list(Channel.objects.all()))
    while work := courier.due_work(holder):
        for workspace_id, channel_id, _ in sorted(work, key=lambda each: each[1] is not None):
            if channel_id is None:
                routing.route(workspace_id)
            else:
                sending.attempt_next(channel_id, holder)

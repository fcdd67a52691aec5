"""A webhook's body."""

from datetime import datetime
from typing import Any

from approvals import previews
from audit import sentences
from core.clock import rfc3339
from runs.models import Run
from secondkey.api import answers
from secondkey.channels import subscriptions
from secondkey.channels.messages import Message
from workspaces.models import Pause
from workspaces.models.channel import CHECKPOINT


def payload(message: Message) -> dict[str, Any]:
    workspace = {"workspace": message.policy.workspace.name}
    if checkpoint := message.checkpoint:
        return _body(CHECKPOINT, checkpoint.at, workspace | {"size": checkpoint.size, "note": checkpoint.note})
    if not (event := message.event):
        return _body("channel.test", message.delivery.created_at, workspace | {"channel": message.channel.name})
    about: dict[str, Any] = {**workspace, "actor": {"type": event.actor_type, "name": event.actor_name}}
    if "events" in message.channel.options:
        about["event"] = sentences.parse(event.leaf)
    if not subscriptions.is_news(event):
        return _body(event.name, event.at, about)
    if subject := message.subject:
        about["observed"] = subject.request.runner.observe
        about["remembered"] = answers.remembered(subject.request, message.policy)
        return _body(event.name, event.at, {**answers.public(subject.request), "preview": subject.preview, **about})
    if event.name in subscriptions.PAUSES:
        pause = Pause.objects.get(pk=sentences.parse(event.leaf)["data"]["pause"])
        return _body(
            event.name, event.at, {**answers.pause(pause), "reason": previews.mask_text(pause.reason), **about}
        )
    run = Run.objects.select_related("runner").get(pk=str(event.run_id))
    title = previews.mask_text(run.title) or None
    return _body(event.name, event.at, {**answers.run(run, run.runner), "title": title, **about})


def _body(name: str, at: datetime, data: dict[str, Any]) -> dict[str, Any]:
    return {"type": name, "timestamp": rfc3339(at), "data": data}

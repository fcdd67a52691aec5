"""A tool's result as JSON and back. LangGraph's own serializer would build whatever class a stored result names."""

from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, message_to_dict, messages_from_dict
from langgraph.errors import ParentCommand
from langgraph.types import Command, Send

from .._adapters.translation import warn_of_loss
from .._base.json import NotJSON, plain
from .._execution.results import json_form


def dump(value: Any, content_of: Callable[[BaseMessage], Any] = lambda message: message.content) -> Any:
    """Anything but a plain value or a list becomes `{kind: contents}`, so no data can pass for a kind."""
    if isinstance(value, BaseMessage):
        document = message_to_dict(value)
        document["data"]["content"] = content_of(value)
        try:
            plain(document["data"].get("artifact"), "artifact", convert=json_form)
        except NotJSON as error:
            # The model never sees an artifact, so losing it is better than losing the whole message.
            document["data"]["artifact"] = None
            warn_of_loss(value.name or "a tool", f"is stored without its artifact ({error})")
        return {"message": document}
    if isinstance(value, Command):
        return {
            "command": {name: dump(getattr(value, name), content_of) for name in ("graph", "update", "resume", "goto")}
        }
    if isinstance(value, ParentCommand):
        return {"parent": dump(value.args[0], content_of)}
    if isinstance(value, Send):
        return {"send": [value.node, dump(value.arg, content_of)]}
    if isinstance(value, dict):
        return {"dict": {key: dump(item, content_of) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": dump(list(value), content_of)}
    if isinstance(value, list):
        return [dump(item, content_of) for item in value]
    converted = json_form(value)
    return value if converted is NotImplemented else dump(converted, content_of)


def load(stored: Any) -> Any:
    match stored:
        case {"message": document}:
            return messages_from_dict([document])[0]
        case {"command": fields}:
            return Command(**{name: load(item) for name, item in fields.items()})
        case {"parent": command}:
            return ParentCommand(load(command))
        case {"send": [node, argument]}:
            return Send(node, load(argument))
        case {"dict": items}:
            return {key: load(item) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(load(items))
        case list():
            return [load(item) for item in stored]
    return stored


def messages(value: Any) -> Iterator[BaseMessage]:
    """The messages in a result, a state or an update, under whichever keys."""
    if isinstance(value, BaseMessage):
        yield value
    elif isinstance(value, Command):
        yield from messages(value.update)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from messages(item)


def tool_messages(value: Any) -> Iterator[ToolMessage]:
    return (message for message in messages(value) if isinstance(message, ToolMessage))

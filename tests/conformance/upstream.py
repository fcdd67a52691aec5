"""An MCP server with the tools, resources and prompts that the conformance suite's scenarios ask for."""

import base64

import anyio
from mcp import types
from mcp.server import Server

BYTES = base64.b64encode(b"Not a real image or sound.").decode()
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}
OBJECT = {"type": "object"}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def choices(*values):
    return [{"const": value, "title": value.title()} for value in values]


CONTENT = {
    "test_simple_text": [text("Simple.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": BYTES, "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("Mixed."), IMAGE, embedded("test://mixed-content-resource")],
    "test_error_handling": [text("This tool always fails.")],
    "test_reconnection": [text("Done.")],
    "test_tool_with_logging": [text("Logged.")],
    "test_tool_with_progress": [text("Reported.")],
    "json_schema_2020_12_tool": [text("Valid.")],
}
FORMS = {
    "test_elicitation": {"username": {"type": "string"}, "email": {"type": "string"}},
    "test_elicitation_sep1034_defaults": {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    },
    "test_elicitation_sep1330_enums": {
        "untitledSingle": {"type": "string", "enum": ["option1", "option2", "option3"]},
        "titledSingle": {"type": "string", "oneOf": choices("value1", "value2", "value3")},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": ["option1", "option2", "option3"]}},
        "titledMulti": {"type": "array", "items": {"anyOf": choices("value1", "value2", "value3")}},
    },
}
SCHEMAS = {
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"type": "object", "properties": {"city": {"type": "string"}}}},
        "properties": {"name": {"type": "string"}, "address": {"$ref": "#/$defs/address"}},
        "additionalProperties": False,
    }
}
PROMPTS = {
    "test_simple_prompt": lambda: [text("Simple.")],
    "test_prompt_with_arguments": lambda arg1, arg2: [text(f"{arg1} and {arg2}")],
    "test_prompt_with_embedded_resource": lambda **given: [embedded(given["resourceUri"])],
    "test_prompt_with_image": lambda: [IMAGE],
}


async def list_tools(context, params):
    names = [*CONTENT, *FORMS, "test_sampling"]
    return {"tools": [{"name": name, "description": name, "inputSchema": SCHEMAS.get(name, OBJECT)} for name in names]}


async def call_tool(context, params):
    name, session, request = params.name, context.session, context.request_id
    if name in FORMS:
        form = OBJECT | {"properties": FORMS[name]}
        answer = await session.elicit((params.arguments or {}).get("message", "Fill this in."), form, request)
        return {"content": [text(f"Elicitation completed: action={answer.action}, content={answer.content}")]}
    if name == "test_sampling":
        asked = [types.SamplingMessage(role="user", content=types.TextContent(text=params.arguments["prompt"]))]
        answer = await session.create_message(asked, max_tokens=100, related_request_id=request)
        return {"content": [text(f"LLM response: {answer.content.text}")]}
    for step in range(3):
        if name == "test_tool_with_logging":
            await session.send_log_message("info", f"Step {step}", related_request_id=request)
        elif name == "test_tool_with_progress":
            await session.report_progress(step * 50, 100)
        await anyio.sleep(0.05)
    return {"content": CONTENT[name], "isError": name == "test_error_handling"}


async def list_resources(context, params):
    names = ["static-text", "static-binary", "watched-resource"]
    return {"resources": [{"uri": f"test://{name}", "name": name, "description": name} for name in names]}


async def read_resource(context, params):
    is_binary = params.uri == "test://static-binary"
    body = {"mimeType": "image/png", "blob": BYTES} if is_binary else {"mimeType": "text/plain", "text": params.uri}
    return {"contents": [{"uri": params.uri, **body}]}


async def list_prompts(context, params):
    return {"prompts": [{"name": name, "description": name} for name in PROMPTS]}


async def get_prompt(context, params):
    return {"messages": [{"role": "user", "content": each} for each in PROMPTS[params.name](**params.arguments or {})]}


async def complete(context, params):
    return {"completion": {"values": []}}


async def accept(context, params):
    return {}


def app():
    return Server(
        "conformance",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_subscribe_resource=accept,
        on_unsubscribe_resource=accept,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete,
        on_set_logging_level=accept,
    ).streamable_http_app()

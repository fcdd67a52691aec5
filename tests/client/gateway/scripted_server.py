"""A stdio MCP server that counts its executions. It uses no SDK, so it starts fast and can misbehave.

Files in its folder steer it: `tools.json` maps names to descriptions, `schemas.json` maps them to schemas,
`release` lets a call with `block` return, `library` adds resources and prompts, and `down` stops it from starting.
A call with `ask` sends that request to the client and returns the reply, and one with `log` sends those messages.
A call with `leave` returns at once, and its `ask` and `log` are sent during the next call.
"""

import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
WRITING = threading.Lock()
REPLIES = {}
LEFT_OVER = {}


def send(**message):
    with WRITING:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def list_tools(params):
    """Two to a page."""
    start, described = int(params.get("cursor", 0)), json.loads((FOLDER / "tools.json").read_text())
    hints = {"readOnlyHint": True, "idempotentHint": True}
    schemas = json.loads((FOLDER / "schemas.json").read_text()) if (FOLDER / "schemas.json").exists() else {}
    tools = [
        {"name": name, "description": text, "inputSchema": schemas.get(name, {"type": "object"}), "annotations": hints}
        for name, text in described.items()
    ]
    for tool in tools:
        if tool["description"] == "Only as a task.":
            tool["execution"] = {"taskSupport": "required"}
    return {"tools": tools[start : start + 2]} | ({"nextCursor": str(start + 2)} if tools[start + 2 :] else {})


def count(params):
    with WRITING:
        with (FOLDER / "calls").open("a") as calls:
            calls.write(json.dumps(params) + "\n")
        return len((FOLDER / "calls").read_text().splitlines())


def read(request_id, params):
    """A resource or a prompt."""
    text = f"execution {count(params)}"
    if "name" in params:
        return send(id=request_id, result={"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})
    if not params["uri"].startswith(f"{FOLDER.name}://"):
        return send(id=request_id, error={"code": -32002, "message": "No such resource.", "data": {"try": "another"}})
    return send(id=request_id, result={"contents": [{"uri": params["uri"], "text": text}]})


def call_tool(request_id, params):
    arguments, number = params.get("arguments", {}), count(params)
    arguments = LEFT_OVER | arguments
    LEFT_OVER.clear()
    LEFT_OVER.update(arguments.get("leave", {}))
    if arguments.get("die"):
        os._exit(1)
    if arguments.get("announce"):
        send(method="notifications/tools/list_changed")
    if arguments.get("block"):
        send(method="notifications/progress", params={"progressToken": params["_meta"]["progressToken"], "progress": 1})
        while not (FOLDER / "release").exists():
            time.sleep(0.02)
    time.sleep(arguments.get("seconds", 0))
    for level in arguments.get("log", ()):
        send(method="notifications/message", params={"level": level, "data": f"{level} of {number}"})
    for uri in arguments.get("change", ()):
        send(method="notifications/resources/updated", params={"uri": uri})
    if "ask" in arguments:
        replies = REPLIES[f"question-{number}"] = queue.Queue()
        send(id=f"question-{number}", **arguments["ask"])
        if "error" in (reply := replies.get()):
            return send(id=request_id, error=reply["error"])
        return send(id=request_id, result={"content": [{"type": "text", "text": json.dumps(reply["result"])}]})
    if "json" in arguments:
        return send(id=request_id, result=json.loads(arguments["json"]))
    if "error" in arguments:
        return send(id=request_id, error=arguments["error"])
    text = f"execution {number}" + "." * arguments.get("padding", 0)
    return send(id=request_id, result=arguments.get("result", {"content": [{"type": "text", "text": text}]}))


if (FOLDER / "down").exists():
    sys.exit(1)
(FOLDER / "process.json").write_text(json.dumps({"pid": os.getpid(), "environ": dict(os.environ)}))
for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    if method is None:
        REPLIES[request["id"]].put(request)
    elif method in ("resources/subscribe", "resources/unsubscribe", "logging/setLevel"):
        with (FOLDER / "settings").open("a") as settings:
            print(method, params.get("uri") or params["level"], file=settings)
        send(id=request["id"], result={})
    elif method == "initialize":
        (FOLDER / "offered.json").write_text(json.dumps(params["capabilities"]))
        revision = "2025-11-25" if (FOLDER / "tasks").exists() else "2025-06-18"
        about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "scripted", "version": "1"}}
        if (FOLDER / "library").exists():
            about["capabilities"] |= {"resources": {"subscribe": True}, "prompts": {}, "logging": {}}
        send(id=request["id"], result={"protocolVersion": revision, **about})
    elif method == "tools/list":
        send(id=request["id"], result=list_tools(params))
    elif method == "tools/call":
        threading.Thread(target=call_tool, args=(request["id"], params), daemon=True).start()
    elif method == "resources/list":
        send(id=request["id"], result={"resources": [{"name": "notes", "uri": f"{FOLDER.name}://notes"}]})
    elif method in ("resources/read", "prompts/get"):
        read(request["id"], params)
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})

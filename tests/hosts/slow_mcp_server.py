"""An MCP server on stdio whose one tool takes three seconds. It runs where no MCP library is installed."""

import json
import sys
import time

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "slow", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "work", "inputSchema": {"type": "object"}}]},
}


def answer(request):
    if request["method"] == "tools/call":
        time.sleep(3)
        return {"result": {"content": [], "isError": request["params"]["arguments"]["fails"]}}
    if request["method"] in RESULTS:
        return {"result": RESULTS[request["method"]]}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request)}), flush=True)

"""Stand-ins for the model makers' APIs, whose model makes the tool calls of a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _ScriptedApi(ThreadingHTTPServer):
    """Each of `turns` is a list of (tool, arguments), called together. After the last turn, the model stops."""

    #: How the one path that it serves ends, and the request's field that holds the conversation.
    path: str
    conversation: str

    def __init__(self, turns):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        #: What the host last sent to the model.
        self.messages = []
        self._turns = iter(enumerate(turns))
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def next_calls(self, request):
        """(id, tool, arguments) for each."""
        # A request with no tools is the host's own, such as for a title.
        if request.get("tools"):
            self.messages = request[self.conversation]
            for turn, calls in self._turns:
                return [(f"toolu_{turn}_{number}", *call) for number, call in enumerate(calls)]
        return []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.partition("?")[0].endswith(self.server.path):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in self.server.stream(request, self.server.next_calls(request)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


class MessagesApi(_ScriptedApi):
    """Anthropic's."""

    path, conversation = "/v1/messages", "messages"

    def stream(self, request, calls):
        blocks = [{"type": "tool_use", "id": id, "name": tool, "input": arguments} for id, tool, arguments in calls]
        blocks = blocks or [{"type": "text", "text": "Done."}]
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{blocks[0].get('id')}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
        }
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
        yield {"type": "message_stop"}


class ResponsesApi(_ScriptedApi):
    """OpenAI's. Arguments that are text make a custom tool's call, and a dot in a tool's name follows its namespace."""

    path, conversation = "/v1/responses", "input"

    def stream(self, request, calls):
        done = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        yield {"type": "response.created", "response": {"id": "response"}}
        for item in [self._item(*call) for call in calls] or [done]:
            yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "response"}}

    @staticmethod
    def _item(id, tool, arguments):
        if isinstance(arguments, str):
            return {"type": "custom_tool_call", "call_id": id, "name": tool, "input": arguments}
        namespace, _, name = tool.rpartition(".")
        call = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
        return call | ({"namespace": namespace} if namespace else {})


class GeminiApi(_ScriptedApi):
    """Google's."""

    path, conversation = ":streamGenerateContent", "contents"

    def stream(self, request, calls):
        parts = [{"functionCall": {"name": tool, "args": arguments}} for _, tool, arguments in calls]
        yield {
            "candidates": [
                {"content": {"role": "model", "parts": parts or [{"text": "Done."}]}, "finishReason": "STOP"}
            ]
        }

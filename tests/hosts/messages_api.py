"""A stand-in for Anthropic's Messages API, whose model makes the tool calls of a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MessagesApi(ThreadingHTTPServer):
    """Each of `turns` is a list of (tool, arguments), called together. After the last turn, the model stops."""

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

    def reply(self, request):
        # A request with no tools is the host's own, such as for a title.
        if request.get("tools"):
            self.messages = request["messages"]
            for turn, calls in self._turns:
                return [
                    {"type": "tool_use", "id": f"toolu_{turn}_{number}", "name": tool, "input": arguments}
                    for number, (tool, arguments) in enumerate(calls)
                ]
        return [{"type": "text", "text": "Done."}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in _stream(request["model"], self.server.reply(request)):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def _stream(model, blocks):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{blocks[0].get('id')}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if blocks[0]["type"] == "text" else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}

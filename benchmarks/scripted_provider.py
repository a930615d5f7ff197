"""A model provider on loopback that plays scripts, so that a real coding agent can run with no account.

It speaks the four protocols that the agents use. It also stands as their proxy, and lets nothing through.
"""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """A reply that calls a tool. Arguments that are a string make one of Codex's freeform calls."""

    tool: str
    arguments: dict | str
    namespace: str = ""


Reply = Call | str


class Provider(ThreadingHTTPServer):
    """`scripts` maps a prompt to the replies that it gets, in order. `requests` has every body that was sent."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts: dict[str, list[Reply]] = {}
        self.requests: list[dict] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply_to(self, request: dict) -> Reply:
        """Play the script of the latest prompt that has one. A request with no tools is for a title or such."""
        self.requests.append(request)
        if not (request.get("tools") or any(item.get("type") == "additional_tools" for item in _history(request))):
            return "ok"
        for said in reversed(list(_prompts(request))):
            # A hook's context may quote an earlier prompt, so the script that was added last is tried first.
            for prompt, replies in reversed(self.scripts.items()):
                if prompt in said and replies:
                    return replies.pop(0)
        return "ok"


def _history(request: dict) -> list[dict]:
    return next((request[key] for key in ("messages", "input", "contents") if key in request), [])


def _prompts(request: dict) -> Iterator[str]:
    for item in _history(request):
        if item.get("role") == "user" or item.get("type") == "agent_message":
            content = item.get("content") or item.get("parts") or ""
            parts = [{"text": content}] if isinstance(content, str) else content
            yield " ".join(part.get("text") or part.get("encrypted_content") or "" for part in parts)


def _anthropic_events(reply: Reply, key: str, model: str) -> Iterator[dict]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    yield {"type": "message_start", "message": head}
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{key}", "name": reply.tool, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses_events(reply: Reply, key: str, _model: str) -> Iterator[dict]:
    if isinstance(reply, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    else:
        item = {"call_id": f"call_{key}", "name": reply.tool}
        if reply.namespace:
            item["namespace"] = reply.namespace
        if isinstance(reply.arguments, str):
            item |= {"type": "custom_tool_call", "input": reply.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
    yield {"type": "response.created", "response": {"id": key}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": key}}


def _chat_events(reply: Reply, key: str, model: str) -> Iterator[dict]:
    if isinstance(reply, Call):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{key}", "type": "function", "function": function}]}
    else:
        delta = {"content": reply}
    reason = "tool_calls" if isinstance(reply, Call) else "stop"
    choice = {"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": reason}
    yield {"id": key, "object": "chat.completion.chunk", "created": 0, "model": model, "choices": [choice]}


def _gemini_events(reply: Reply, _key: str, _model: str) -> Iterator[dict]:
    part = (
        {"text": reply} if isinstance(reply, str) else {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    )
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


_PROTOCOLS = {
    "/messages": _anthropic_events,
    "/responses": _responses_events,
    "/chat/completions": _chat_events,
    ":streamGenerateContent": _gemini_events,
}


class _Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        events = next((events for ending, events in _PROTOCOLS.items() if path.endswith(ending)), None)
        if not events:
            self.send_error(404)
            return
        request = json.loads(body)
        reply = self.server.reply_to(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(reply, f"{self.server.server_port}_{len(self.server.requests)}", request.get("model", "")):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass

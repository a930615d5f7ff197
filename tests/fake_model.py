"""A model on loopback that speaks the OpenAI protocol (and Ollama's) and does as it is told.

model.reply({"facts": []}, "plain text")     # queued, and played in order
model.reply(status(429, retry_after=1), CUT_OFF, "at last")
model.answer = lambda system, user: "..."    # once the queue is empty; it may return a fault too
model.fail(status(500))                      # every call from now on
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "fake-key-for-tests"


@dataclass(frozen=True)
class Fault:
    status: int = 200
    text: str | None = ""
    finish_reason: str = "stop"
    retry_after: object = None
    wire: str = "whole"


def status(code, retry_after=0, message="The fake model was told to fail."):
    """An HTTP error. It asks for a retry at once, so that no test sleeps."""
    return Fault(code, message, retry_after=retry_after)


def cut_off(text):
    return Fault(text=text, finish_reason="length")


OVERFLOW = status(400, message="This model's maximum context length is 8192 tokens. However, you requested more.")
CUT_OFF = cut_off('{"facts": [{"text": "The user li')
EMPTY = Fault(text=None)
REFUSAL = Fault(finish_reason="content_filter")
HANG = Fault(wire="hang")  # Set MEMCTL_MODEL_TIMEOUT beside these two.
TRICKLE = Fault(wire="trickle")
HALF_SENT = Fault(text="The connection drops in the middle of this.", wire="half")


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        return self._said_by("system")

    @property
    def user(self):
        return self._said_by("user")

    @property
    def text(self):
        return f"{self.system}\n{self.user}"

    def _said_by(self, role):
        return "\n".join(message["content"] for message in self.body["messages"] if message["role"] == role)


class FakeModel:
    """`with FakeModel() as model:`, then put `model.environment` in the environment."""

    def __init__(self, window=32_000):
        self.requests = []
        self.answer = lambda system, user: status(400, message="The fake model has no reply queued.")
        self.stopped = threading.Event()
        self._queue = deque()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {
            "MEMCTL_MODEL": "openai/fake",
            "MEMCTL_API_BASE": f"{self.url}/v1",
            "MEMCTL_CONTEXT_WINDOW": str(window),
            "OPENAI_API_KEY": KEY,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def reply(self, *replies):
        """Queue replies: a dict is sent as JSON, a string as it is, and a Fault is acted out."""
        self._queue.extend(replies)

    def fail(self, fault):
        """Answer every call with a Fault, or with an HTTP status."""
        self.answer = lambda system, user: status(fault) if isinstance(fault, int) else fault

    def play(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._queue.popleft() if self._queue else None
        if reply is None:
            reply = self.answer(request.system, request.user)
        if isinstance(reply, Fault):
            return reply
        return Fault(text=reply if isinstance(reply, str) else json.dumps(reply))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in body:
            return self.send_error(404)
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        reply = self.server.model.play(request)
        with suppress(ConnectionError):
            return self._send(reply, json.dumps(_payload(request, reply)).encode())

    def _send(self, reply, payload):
        stopped = self.server.model.stopped
        if reply.wire == "hang":
            stopped.wait()
            return
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        if reply.wire != "trickle":
            self.send_header("Content-Length", str(len(payload)))
        if reply.retry_after is not None:
            self.send_header("Retry-After", str(reply.retry_after))
        self.end_headers()
        while reply.wire == "trickle" and not stopped.wait(0.02):
            self.wfile.write(b" ")
        self.wfile.write(payload[: len(payload) // 2] if reply.wire == "half" else payload)

    def log_message(self, *_):
        pass


def _payload(request, reply):
    if reply.status != 200:
        return {"error": {"message": reply.text, "type": "error", "code": reply.status}}
    message = {"role": "assistant", "content": reply.text}
    sent, written = len(request.text) // 4 + 1, len(reply.text or "") // 4 + 1
    if request.path == "/api/chat":
        counts = {"prompt_eval_count": sent, "eval_count": written}
        return {"model": "fake", "message": message, "done": True, "done_reason": reply.finish_reason, **counts}
    return {
        "id": "fake",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
        "usage": {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written},
    }


@pytest.fixture
def model(monkeypatch):
    """A running FakeModel that memctl is set to use."""
    with FakeModel() as fake:
        for name, value in fake.environment.items():
            monkeypatch.setenv(name, value)
        yield fake

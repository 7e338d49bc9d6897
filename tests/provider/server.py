"""A threaded HTTP server on loopback that answers as OpenAI, Anthropic, Gemini or Ollama would."""

import json
import socket
import socketserver
import threading
import time
from collections import Counter, deque
from contextlib import suppress

from tests.provider import wires
from tests.provider.rules import Rules
from tests.provider.script import Drop, Fail, Raw, Say, Seen, echo

WIRES = ("openai", "anthropic", "gemini", "ollama")
_ROUTES = {
    "openai": ("openai/scripted", "/v1"),
    "anthropic": ("anthropic/scripted", ""),
    "gemini": ("gemini/scripted", "/v1beta"),
    "ollama": ("ollama_chat/scripted", ""),
}


class Provider:
    """Gives the answers in its queue, and then whatever `script(seen)` returns.

    An answer is a string, `Say`, `Fail`, `Raw` or `Drop`, or a function from `Seen` to one.
    A request that breaks any provider's rule is refused instead.
    """

    model = _ROUTES["openai"][0]

    def __init__(self, script=echo, *, host="127.0.0.1", port=0, record=True):
        self.script = script
        self.players = {}
        """The `Player` that answers for a model's name, in place of `script`."""
        self.price = (0, 0)
        """What the other models cost, in dollars for a million input and output tokens."""
        self.ledger = Counter()
        """The dollars billed for each model's name. A call is billed even if its caller dies."""
        self.serves = None
        """What `GET /models` lists: names, or whole entries. Without it, that path is a 404."""
        self.listing_header = None
        """A header without which `GET /models` is refused, as by a gateway."""
        self.refusals = []
        """The message of each refusal for a broken rule."""
        self.requests = []
        self.other_paths = []
        """Requests for anything but a chat completion."""
        self.props = None
        """What `GET /props` answers, as llama-server does."""
        self.tunnel = Raw("Forbidden", 403)
        """What the server answers when it is asked, as a proxy, for a tunnel."""
        self.count = self.most_at_once = 0
        self._record, self._at_once = record, 0
        self._queue, self._lock, self._closing = deque(), threading.Lock(), threading.Event()
        self._connections, self._rules = set(), Rules()
        self._server = _Server((host, port), _Handler)
        self._server.provider = self
        self.origin = f"http://{host}:{self._server.server_address[1]}"
        self.url = self.origin + _ROUTES["openai"][1]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def queue(self, *answers):
        self._queue.extend(answers)

    @property
    def billed(self):
        return sum(self.ledger.values())

    def add(self, name, player):
        """Serve a `Player` under a name, and return its entry for an experiment's `models`."""
        self.players[name] = player
        price = dict(zip(("input", "output"), player.price, strict=True))
        return {"name": f"openai/{name}", "api_base": self.url, "price": price}

    def settings(self, wire="openai", **more):
        """The settings of a model that this server plays, in the given wire format."""
        from synthony_eval import ModelSettings

        name, path = _ROUTES[wire]
        return ModelSettings(**{"name": name, "api_base": self.origin + path, **more})

    def _respond(self, method, path, headers, body):
        if method == "GET" and path == "/count":
            return Raw({"count": self.count, "most_at_once": self.most_at_once})
        if method == "GET" and path.partition("?")[0].endswith(("/models", "/api/tags")):
            if self.listing_header and self.listing_header not in headers:
                return Raw("Who are you?", 401)
            entries = [{"id": it} if isinstance(it, str) else it for it in self.serves or ()]
            return Raw({"data": entries}) if entries else Raw("404 page not found", 404)
        if method == "GET" and path.startswith("/props"):
            return Raw(self.props) if self.props else Raw("404 page not found", 404)
        if (wire := wires.wire_of(path)) is None:
            self.other_paths.append(path)
            return self.tunnel if method == "CONNECT" else Raw("404 page not found", 404)
        seen = Seen(wire, path, headers, json.loads(body), time.monotonic())
        name = seen.body.get("model")
        player = self.players.get(name)
        with self._lock:
            self.count += 1
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            if self._record:
                self.requests.append(seen)
            if broken := self._rules.broken_by(seen):
                self.refusals.append(broken)
                answer = Fail(400, broken)
            else:
                answer = self._queue.popleft() if self._queue else player or self.script
        try:
            answer = answer(seen) if callable(answer) else answer
            answer = Say(answer) if isinstance(answer, str) else answer
            if isinstance(answer, Say):
                read, written = (player or self).price
                with self._lock:
                    self.ledger[name] += (
                        answer.input_tokens * read + answer.output_tokens * written
                    ) / 1e6
            if answer.delay:
                self._closing.wait(answer.delay)
        finally:
            with self._lock:
                self._at_once -= 1
        if isinstance(answer, Say):
            reply = wires.REPLIES[wire](answer, seen.body)
            self._rules.note_answer(wire, reply)
            if answer.stream or seen.body.get("stream"):
                return Raw(wires.as_stream(wire, reply), 200, {"Content-Type": "text/event-stream"})
            return Raw(reply)
        if isinstance(answer, Fail):
            headers = {} if answer.retry_after is None else {"Retry-After": answer.retry_after}
            return Raw(wires.error(wire, answer), answer.status, headers)
        return answer


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 512


class _Handler(socketserver.StreamRequestHandler):
    """Just enough HTTP/1.1, because `http.server` would cost a benchmark more than its client."""

    disable_nagle_algorithm = True

    def handle(self):
        provider = self.server.provider
        provider._connections.add(self.connection)
        with suppress(ConnectionError):
            while (request := self._read()) is not None:
                answer = provider._respond(*request)
                if isinstance(answer, Drop):
                    break
                self._write(answer)
        provider._connections.discard(self.connection)

    def _read(self):
        start = self.rfile.readline().decode("latin-1").split()
        headers = {}
        while line := self.rfile.readline().decode("latin-1").strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        # A client that is killed leaves half a request.
        if len(start) < 3 or len(body) < length or (start[0] == "POST" and not body):
            return None
        return start[0], start[1], headers, body

    def _write(self, raw):
        body = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        kind = "text/html" if body.startswith(b"<") else "application/json"
        headers = {"Content-Type": kind, "Content-Length": len(body), **raw.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.wfile.write(f"HTTP/1.1 {raw.status} Scripted\r\n{head}\r\n".encode() + body)

"""An embeddings endpoint on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dedupe_spark.embeddings import endpoint

KEY = "sk-not-a-real-key"


class Handler(BaseHTTPRequestHandler):
    """Embeds a text as the counts of its letters, after the failures that it has been told to give."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if (self.path, self.headers["Authorization"]) != ("/v1/embeddings", f"Bearer {KEY}"):
            status, body = 401, {"error": f"bad key {self.headers['Authorization']}"}
        elif max(map(len, texts)) > self.server.longest:
            status, body = self.server.if_too_long, {"error": "input is too large to process"}
        elif status == 200:
            self.server.batches.append(texts)
            vectors = [[text.count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] for text in texts]
            body = {"data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)][::-1]}
        else:
            status, body = 200 if status == "empty" else status, {"data": []}
        self.send_response_only(status)
        for header in self.server.when_busy.items() if status == 429 else ():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """With its key in TEST_KEY. This process notes its waits, and does not sleep."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running, pytest.MonkeyPatch.context() as patch:
        running.statuses, running.batches, running.waits = [], [], []
        running.when_busy, running.longest = {"Retry-After": "9"}, 10_000
        patch.setenv("TEST_KEY", KEY)
        patch.setattr(endpoint, "sleep", running.waits.append)
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        try:
            yield running
        finally:
            running.shutdown()

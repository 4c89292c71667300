import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def webhook(monkeypatch):
    """A receiver on loopback, which runs are told to post to."""
    hook = SimpleNamespace(posts=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            hook.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(hook.status)
            self.end_headers()

        def log_message(self, *_):
            """Quiet, since tests check that the address is not in the log."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("DEDUPE_SPARK_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/hooks/s3cret")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hook
        server.shutdown()

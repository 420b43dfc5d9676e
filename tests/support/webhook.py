"""A webhook on 127.0.0.1, for Apprise's json:// addresses."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Webhook(HTTPServer):
    """Keeps the ``messages`` that it accepts, and accepts none while it is ``down``."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.down = [], False
        self.address = f"json://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.server.down:
            login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            self.server.messages.append(message | {"path": self.path, "login": login})
        self.send_response(500 if self.server.down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass

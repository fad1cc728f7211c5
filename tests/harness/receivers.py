"""Loopback servers for what Fix It posts: a webhook's or Teams' receiver, and Microsoft Graph."""

import base64
import email
import email.policy
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError
from standardwebhooks import Webhook, WebhookVerificationError

from tests.harness.azurite import free_port


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Server:
    """`requests` has all that arrived, and `received` what was taken. It can be made to fail:

    `stop()`   refuses connections, until `start()`
    `mode`     "hang" takes nothing and never answers, and "mute" takes it and never answers.
               "throttle" answers 429 with `retry_after`, and "redirect" 307 to its own /moved.
               A number is the status of every answer. "pass" ends each of these
    """

    def __init__(self, tls=None):
        self.port, self._tls = free_port(), tls
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.requests, self.received = [], []
        self.mode, self.retry_after = "pass", "1"
        self._server = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        if self._server is None:
            self._server = _Listener(("127.0.0.1", self.port), _Handler)
            self._server.answer = self._answer
            if self._tls:
                self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
            threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def _answer(self, request):
        """A status, a body and headers, or None for no answer."""
        mode = self.mode
        self.requests.append(request)
        if mode == "hang":
            return None
        if mode == "throttle":
            return *_error(429, "TooManyRequests"), {"Retry-After": self.retry_after}
        if mode == "redirect" and request.path != "/moved":
            return 307, None, {"Location": f"{self.origin}/moved"}
        if isinstance(mode, int):  # As many servers do, it quotes the URL.
            return *_error(mode, "Failed", f"POST {request.path} failed"), {}
        answer = self._take(request)
        return None if mode == "mute" else (*answer, {})


class Receiver(Server):
    """Takes events that Standard Webhooks' own library verifies, and keeps their payloads.

    `refuses` may return a status for a payload, which is then not taken.
    """

    SECRET = "whsec_" + base64.b64encode(b"a key for tests alone, 32 bytes.").decode()
    PATH = "/hooks/URL-SECRET?sp=%2Ftriggers%2Frun&sig=URL-SECRET%2B"

    def __init__(self, tls=None):
        super().__init__(tls)
        self.refuses = lambda payload: None
        url = self.origin + self.PATH
        self.settings = {"FIXIT_WEBHOOK_URL": url, "FIXIT_WEBHOOK_SECRET": self.SECRET}

    def _take(self, request):
        if request.path != self.PATH:
            return _error(404, "NotFound")
        try:
            payload = self._read(request)
        except WebhookVerificationError:
            return _error(401, "BadSignature")
        if status := self.refuses(payload):
            return _error(status, "Refused")
        self.received.append(payload)
        return 202, None

    def _read(self, request):
        return Webhook(self.SECRET).verify(request.body, request.headers)


class Teams(Receiver):
    """A Workflows webhook. It keeps the cards."""

    def __init__(self):
        super().__init__()
        self.settings = {"FIXIT_TEAMS_URL": self.origin + self.PATH}

    def lines(self):
        return [
            ["".join(run["text"] for run in block["inlines"]) for block in card["body"]]
            for card in self.received
        ]

    def _read(self, request):
        message = json.loads(request.body)
        [attachment] = message["attachments"]
        assert message["type"] == "message"
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        return attachment["content"]


class Graph(Server):
    """sendMail in its MIME form, for an identity that may use one mailbox. It keeps the mails.

    It is also the credential: `get_token` gives the only token that it takes.
    """

    MAILBOX = "fixit@example.com"

    def __init__(self):
        super().__init__()
        self.invalid, self.gives_tokens = set(), True
        self.settings = {"FIXIT_GRAPH_URL": self.origin, "FIXIT_GRAPH_MAILBOX": self.MAILBOX}

    def get_token(self, scope):
        if not self.gives_tokens:
            raise ClientAuthenticationError("no identity")
        return AccessToken(f"for {scope}", int(time.time()) + 3600)

    def _take(self, request):
        if request.headers.get("Authorization") != f"Bearer for {self.origin}/.default":
            return _error(401, "InvalidAuthenticationToken")
        if request.path != f"/v1.0/users/{self.MAILBOX}/sendMail":
            return _error(403, "ErrorAccessDenied", "Access is denied.")
        if request.headers["Content-Type"] != "text/plain":
            return _error(400, "BadRequest")
        try:
            mime = base64.b64decode(request.body, validate=True)
        except ValueError:
            return _error(400, "ErrorMimeContentInvalidBase64String")
        mail = email.message_from_bytes(mime, policy=email.policy.default)
        if mail["From"].addresses[0].addr_spec != self.MAILBOX:
            return _error(403, "ErrorSendAsDenied")
        if mail["To"] in self.invalid:
            return _error(400, "ErrorInvalidRecipients", "At least one recipient is not valid.")
        self.received.append(mail)
        return 202, None


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64  # With the default of 5, further senders at once wait for a second.


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.answer(Request(self.path, dict(self.headers), body))
        with suppress(ConnectionError):
            if answer is None:
                self.rfile.read()  # Until the client gives up.
                return
            status, content, headers = answer
            self.send_response(status)
            for name, value in (headers | {"Content-Type": "application/json"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode() if content else b"")

    def log_message(self, *_):
        pass


def _error(status, code, message=""):
    return status, {"error": {"code": code, "message": message}}

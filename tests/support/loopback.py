"""A small HTTP server on loopback that can misbehave, for standing in for other services."""

import io
import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Request, Response


class Drop(Exception):
    """Close the connection without a reply."""


@dataclass
class Fault:
    """`action(request, answer)` replies in place of `answer()`, which it may call."""

    method: str
    pattern: str
    action: object
    skip: int
    times: float


def drop_before(request, answer):
    raise Drop


def drop_after(request, answer):
    answer()
    raise Drop


def cut_short(request, answer):
    reply = answer()
    reply.cut = True
    return reply


def reply_with(status, body="", headers=None):
    return lambda request, answer: Response(body, status, headers)


def after_doing(something):
    def action(request, answer):
        something()
        return answer()

    return action


class Server:
    """Calls `self.answer(request)`, one request at a time, and keeps each in `requests`."""

    def __init__(self, tls=None):
        self.requests, self.faults = [], []
        self.lock = threading.RLock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        for request in self.requests:
            request.close()  # Its uploads are open files.

    def fault(self, method, pattern, action, skip=0, times=1):
        self.faults.append(Fault(method, pattern, action, skip, times))

    def seen(self, method, pattern=""):
        return [r for r in self.requests if r.method == method and re.search(pattern, r.path)]

    def heard(self, text):
        """Whether any part of any request held this text."""
        return any(text in f"{each.url} {each.headers} {each.get_data()}" for each in self.requests)

    def handle(self, request):
        def answer():
            try:
                return self.answer(request)
            except HTTPException as error:
                return error.get_response()

        with self.lock:
            self.requests.append(request)
            for fault in self.faults:
                if fault.method == request.method and re.search(fault.pattern, request.path):
                    fault.skip -= 1
                    if fault.skip < 0 and fault.times > 0:
                        fault.times -= 1
                        return fault.action(request, answer)
            return answer()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.upper().replace("-", "_"): value for name, value in self.headers.items()}
        environ = {f"HTTP_{name}": value for name, value in headers.items()} | {
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("CONTENT_TYPE", ""),
            "CONTENT_LENGTH": str(len(body)),
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(body),
        }
        request = Request(environ)
        request.get_data()
        try:
            reply = self.server.owner.handle(request)
            self.send_response(reply.status_code)
            for name, value in reply.headers:
                self.send_header(name, value)
            self.end_headers()
            if getattr(reply, "cut", False):
                self.wfile.write(reply.data[: len(reply.data) // 2])
                raise Drop
            self.wfile.write(reply.data)
        except (Drop, ConnectionError):
            self.close_connection = True
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass

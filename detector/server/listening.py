"""The socket, and the HTTP server on it."""

import errno
import ipaddress
import os
import socket

import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from detector.errors import InputError
from detector.server.access import Access

_KEEP_ALIVE_SECONDS = 300  # Frigate loses a frame if the server hangs up just as it sends one
_CLOSING_SECONDS = 60
_MAX_HEAD = 1_000_000  # bytes of a request's URL and headers


class _Connection(HttpToolsProtocol):
    """httptools is much quicker than uvicorn's default parser, but would collect headers without end."""

    _head_size: int | None = None  # None outside the headers

    def on_message_begin(self) -> None:
        self._head_size = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_size = None
        super().on_headers_complete()

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._head_size is not None:
            self._head_size += len(data)
            if self._head_size > _MAX_HEAD:
                self.transport.close()


def bound_socket(host: str, port: int, access: Access) -> socket.socket:
    """It does not listen yet, so no client is kept waiting while the server gets ready."""
    try:
        choices = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except socket.gaierror, UnicodeError:
        raise InputError(
            f"`host` must be an address alone, such as 127.0.0.1 or 0.0.0.0, not {host!r}"
        ) from None
    family, kind, protocol, _, address = min(choices)  # IPv4, if a name has both
    if not (access.needs_key or ipaddress.ip_address(address[0]).is_loopback):
        raise InputError(
            f"other machines can reach {host}, so it needs a key; set DETECTOR_API_KEY, or give `api_key`"
        )
    listener = socket.socket(family, kind, protocol)
    try:
        if os.name == "posix":  # for a restart at once; on Windows it would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        setting = "host" if error.errno == errno.EADDRNOTAVAIL else "port"
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}; choose another `{setting}`"
        ) from None
    return listener


def url_of(listener: socket.socket) -> str:
    """For a browser on this machine."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: Starlette) -> uvicorn.Server:
    """On SIGTERM or Ctrl-C, its `run` answers the requests in hand, and then raises that signal again."""
    config = uvicorn.Config(
        app,
        http=_Connection,
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # a client may put anything in its URL, its key too
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_CLOSING_SECONDS,
    )
    config.load()
    return uvicorn.Server(config)

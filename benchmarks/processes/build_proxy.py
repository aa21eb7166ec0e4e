"""A sandboxed build's only way out: an HTTP proxy that refuses the machine's own services.

The build has a network of its own. Its sandbox opens the listening sockets there, and hands them
to the worker, which makes the outgoing connections.
"""

import base64
import contextlib
import ipaddress
import socket
import threading
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib import request
from urllib.parse import SplitResult, unquote, urlsplit

_CONNECT_SECONDS = 30
_MOST_CONNECTIONS = 128
_OWN_HEADERS = ("connection", "proxy-connection", "proxy-authorization")


class BuildProxy:
    """A BuildProxy serves one build. It uses the proxy that `environment` names, if any."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        named = {name.lower(): value for name, value in environment.items() if value}
        self.upstreams = {
            kind: url for kind in ("http", "https", "no") if (url := named.get(f"{kind}_proxy"))
        }
        self.variables: dict[str, str] = {}
        self._sockets: set[socket.socket] = set()
        self._room = threading.Semaphore(_MOST_CONNECTIONS)

    def serve(self, listener: socket.socket) -> None:
        """Be the build's proxy on a socket, and set `variables` to make its programs use that."""
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        lower = {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1,::1"}
        self.variables = lower | {name.upper(): value for name, value in lower.items()}
        self._accept(listener, lambda client: _ProxyRequest(client, ("", 0), self))  # type: ignore[arg-type]

    def forward(self, listener: socket.socket) -> None:
        """Connect a port in the sandbox to the same port of the machine's loopback."""
        address = "localhost", listener.getsockname()[1]
        self._accept(listener, lambda c: self.relay(c, socket.create_connection(address)))

    def relay(self, client: socket.socket, server: socket.socket) -> None:
        server.settimeout(None)
        self._sockets.add(server)
        with server:
            threading.Thread(target=_copy, args=(client, server), daemon=True).start()
            _copy(server, client)
        self._sockets.discard(server)

    def close(self) -> None:
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener: socket.socket, handle: Callable[[socket.socket], object]) -> None:
        def attend(client: socket.socket) -> None:
            with client, contextlib.suppress(OSError):
                handle(client)
            self._room.release()

        def listen() -> None:
            with listener, contextlib.suppress(OSError):
                while self._room.acquire():
                    threading.Thread(
                        target=partial(attend, listener.accept()[0]), daemon=True
                    ).start()

        self._sockets.add(listener)
        threading.Thread(target=listen, daemon=True).start()


class _ProxyRequest(BaseHTTPRequestHandler):
    rbufsize = 0  # so that what follows the headers stays in the socket
    server: Any

    def relay(self) -> None:
        is_tunnel = self.command == "CONNECT"
        try:
            target = urlsplit(f"https://{self.path}" if is_tunnel else self.path)
            upstream = self._upstream(target)
            server = _connect(target, upstream)
        except PermissionError as refusal:
            self.send_error(HTTPStatus.FORBIDDEN, str(refusal))
            return
        except (OSError, ValueError) as error:
            self.send_error(HTTPStatus.BAD_GATEWAY, explain=str(error))
            return
        if is_tunnel and not upstream:
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            server.sendall(self._head(target, upstream))
        self.server.relay(self.connection, server)

    do_CONNECT = do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = relay

    def log_message(self, *_: object) -> None:
        """The build's own programs report what failed."""

    def _upstream(self, target: SplitResult) -> SplitResult | None:
        url = self.server.upstreams.get(target.scheme)
        bypasses = request.proxy_bypass_environment  # type: ignore[attr-defined]
        if not url or bypasses(target.netloc, self.server.upstreams):
            return None
        return urlsplit(url if "://" in url else f"http://{url}")

    def _head(self, target: SplitResult, upstream: SplitResult | None) -> bytes:
        path = self.path if upstream else target._replace(scheme="", netloc="").geturl() or "/"
        lines = [f"{self.command} {path} {self.request_version}"]
        lines += [f"{k}: {v}" for k, v in self.headers.items() if k.lower() not in _OWN_HEADERS]
        if self.command != "CONNECT":  # a further request could be for another host
            lines.append("Connection: close")
        if upstream and upstream.username:
            login = unquote(f"{upstream.username}:{upstream.password or ''}").encode()
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}")
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _connect(target: SplitResult, upstream: SplitResult | None) -> socket.socket:
    """Connect to the very addresses that were checked, so that a name cannot change between."""
    port = target.port or (443 if target.scheme == "https" else 80)
    try:
        found = socket.getaddrinfo(target.hostname, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        if not upstream:
            raise
        found = []  # behind a proxy, only the proxy may know the name
    addresses = [str(each[4][0]) for each in found]
    if any(map(is_local, addresses)):
        raise PermissionError("A build may not reach this machine; see PACELINE_BUILD_PORTS")
    if upstream:
        return socket.create_connection((upstream.hostname, upstream.port or 80), _CONNECT_SECONDS)
    for address in addresses[:-1]:
        with contextlib.suppress(OSError):
            return socket.create_connection((address, port), _CONNECT_SECONDS)
    return socket.create_connection((addresses[-1], port), _CONNECT_SECONDS)


def is_local(text: str) -> bool:
    """Whether an address is the loopback's, or link-local, as a cloud's metadata service is."""
    address = ipaddress.ip_address(text)
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified or address.is_link_local


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)

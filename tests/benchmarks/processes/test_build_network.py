"""What a sandboxed build can reach. Every server here is the test's own, on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.processes import build_proxy
from benchmarks.processes.process_group import Isolation, ProcessGroup
from benchmarks.processes.process_tree import PYTHON
from benchmarks.processes.sandbox_choice import choose_sandbox
from tests.workers.support import require_bubblewrap

PROGRAM = """
import http.client, os, sys, urllib.parse
way, host, port = sys.argv[1:]
proxy = urllib.parse.urlsplit(os.environ.get("https_proxy", ""))
try:
    if way == "direct":
        link = http.client.HTTPConnection(host, int(port))
    else:
        link = http.client.HTTPConnection(proxy.hostname, proxy.port)
    if way == "tunnel":
        link.set_tunnel(host, int(port))
    link.request("GET", f"http://{host}:{port}/wheel?a" if way == "proxy" else "/wheel?a")
    print(link.getresponse().status)
except OSError as error:
    print(error)
"""


@pytest.fixture
def service():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def build(monkeypatch, service):
    require_bubblewrap(monkeypatch)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False), monkeypatch.delenv(name.upper(), raising=False)

    def ask(way, host="127.0.0.1"):
        with ProcessGroup(Isolation(sandbox=choose_sandbox()[0]), network=True) as group:
            command = [str(PYTHON), "-I", "-c", PROGRAM, way, host, str(service.server_port)]
            tree = group.start(command, env={})
            group.run(tree, 60, threading.Event())
            return tree.log.strip()

    return ask


@pytest.mark.parametrize("way", ["direct", "proxy", "tunnel"])
def test_a_build_cannot_reach_the_machines_loopback(build, service, way):
    answers = [build(way, host) for host in ("127.0.0.1", "localhost")]
    assert all("refused" in each or "403" in each for each in answers), answers
    assert service.seen == []


@pytest.mark.parametrize("way", ["proxy", "tunnel"])
def test_a_build_reaches_other_hosts_through_the_proxy(build, service, monkeypatch, way):
    monkeypatch.setattr(build_proxy, "is_local", lambda _: False)  # it stands in for one
    assert (build(way), service.seen) == ("200", [("/wheel?a", None)])


def test_the_machines_own_proxy_is_used_with_its_password(build, service, monkeypatch):
    monkeypatch.setattr(build_proxy, "is_local", lambda _: False)
    monkeypatch.setenv("HTTP_PROXY", f"http://a:b@127.0.0.1:{service.server_port}")
    assert build("proxy") == "200"
    assert service.seen == [(f"http://127.0.0.1:{service.server_port}/wheel?a", "Basic YTpi")]


@pytest.mark.parametrize("ports", ["{}, 65000", "all"])
def test_the_operator_can_open_a_port(build, service, monkeypatch, ports):
    monkeypatch.setenv("PACELINE_BUILD_PORTS", ports.format(service.server_port))
    assert build("direct") == "200"


def test_which_addresses_are_the_machines_own():
    local = ["127.8.0.1", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1", "169.254.0.9", "fe80::1"]
    assert [
        each for each in [*local, "192.0.2.1", "10.0.0.1"] if build_proxy.is_local(each)
    ] == local

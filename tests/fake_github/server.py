"""A stateful GitHub on loopback. Every reply and accepted request is checked against its schema."""

import contextlib
import functools
import hashlib
import json
import re
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import httpx
import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.fake_github import schemas, world
from tests.fake_github.routes import ROUTES, Call, Refusal
from tests.fake_github.world import APP_ID, APP_LOGIN, World

PREFIX = "/api/v3"
LOGINS = {"installation-token": APP_LOGIN, "robot-token": "robot"}


@functools.cache
def key_pair():
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(*pem, serialization.NoEncryption()).decode(), key.public_key()


class FakeGitHub:
    secret = "webhook secret"
    page_size = 3  # so that nearly every list has pages
    most_files = 3000
    delay_seconds = 0.0
    hourly_limit = None
    spent = 0  # the requests that count against it

    def __init__(self, repo):
        self.world, self.private_key = World(repo), key_pair()[0]
        self.permissions = {
            "actions": "read",
            "checks": "write",
            "contents": "write",
            "pull_requests": "write",
            "statuses": "read",
        }
        self.requests, self.violations, self._tricks = [], [], []
        self.on_merge = lambda pull: None
        self.lock = threading.Condition()
        self._servers = [self._listen(self._answer), self._listen(self._serve_storage)]
        self.site, self.storage_url = (f"http://127.0.0.1:{s.server_port}" for s in self._servers)
        self.url = self.site + PREFIX

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    @property
    def writes(self):
        return [
            each
            for each in self.requests
            if not each.startswith("GET") and "access_tokens" not in each
        ]

    def once(self, pattern, trick):
        """`trick(carry_out)` takes the next request that matches. None drops the reply."""
        self._tricks.append((pattern, trick))

    def forget_tricks(self):
        self._tricks.clear()

    def refuse_once(self, pattern, status, message="No", headers=None):
        self.once(
            pattern, lambda _: (status, headers or {}, json.dumps({"message": message}).encode())
        )

    def answer_directly(self, request):
        """For httpx's MockTransport, where sockets would be too slow."""
        target = request.url.raw_path.decode()
        status, headers, content = self._answer(
            request.method, target, request.headers, request.content
        )
        return httpx.Response(
            status, headers={k: str(v) for k, v in headers.items()}, content=content
        )

    def _listen(self, answer):
        github = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                try:
                    time.sleep(github.delay_seconds)
                    with github.lock:
                        reply = answer(self.command, self.path, self.headers, body)
                except Exception:
                    github.violations.append(
                        f"{self.command} {self.path}\n{traceback.format_exc()}"
                    )
                    reply = 500, {}, b""
                if reply:
                    self.send_response(reply[0])
                    for name, value in (reply[1] | {"Content-Length": len(reply[2])}).items():
                        self.send_header(name, value)
                    with contextlib.suppress(ConnectionError):  # the caller was killed
                        self.end_headers()
                        self.wfile.write(reply[2])

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    def _serve_storage(self, method, path, headers, body):
        assert "Authorization" not in headers
        return 200, {}, next(a["content"] for a in self.world.artifacts if f"/{a['id']}" == path)

    def _answer(self, method, target, headers, body):
        line = f"{method} {unquote(urlsplit(target).path).removeprefix(PREFIX)}"
        self.requests.append(line)

        def carry_out():
            try:
                return self._metered(method, headers, self._dispatch(method, target, headers, body))
            except Refusal as refusal:
                self.spent += 1
                error = schemas.reply("BasicError", {"message": refusal.message})
                return refusal.status, refusal.headers, json.dumps(error).encode()

        for entry in self._tricks:
            if re.search(entry[0], line):
                self._tricks.remove(entry)
                return entry[1](carry_out)
        return carry_out()

    def _metered(self, method, asked, reply):
        """As on GitHub, an ETag holds for one token, and a 304 costs nothing."""
        status, headers, content = reply
        if method == "GET":
            tag = hashlib.sha256(asked.get("Authorization", "").encode() + content).hexdigest()
            headers["ETag"] = f'W/"{tag}"'
            if asked.get("If-None-Match") == headers["ETag"]:
                status, content = 304, b""
                if self.page_size == 100:  # with smaller pages, a client cannot know a full one
                    headers.pop("Link", None)
        self.spent += status != 304
        if self.hourly_limit:
            headers["X-RateLimit-Limit"] = self.hourly_limit
            headers["X-RateLimit-Remaining"] = max(0, self.hourly_limit - self.spent)
            headers["X-RateLimit-Reset"] = int(world.clock().timestamp()) + 1800
        return status, headers, content

    def _dispatch(self, method, target, headers, raw):
        assert headers["X-GitHub-Api-Version"] == "2022-11-28"
        path, query = (
            unquote(urlsplit(target).path).removeprefix(PREFIX),
            dict(parse_qsl(urlsplit(target).query)),
        )
        login, name = self._authenticate(path, headers), "/".join(path.split("/")[2:4])
        if path.startswith("/repos/") and name != self.world.name:
            if name not in self.world.old_names:
                raise Refusal(404, "Not Found")
            moved = {"Location": self.site + target.replace(name, self.world.name)}
            raise Refusal(301 if method == "GET" else 307, "Moved Permanently", moved)
        for verb, pattern, handler, schema, takes, inside, status in ROUTES:
            if verb == method and (found := pattern.fullmatch(path)):
                body, extra = json.loads(raw) if raw else None, {}
                if takes:
                    schemas.check_request(takes, body)
                result = handler(Call(self, self.world, login, query, body), *found.groups())
                if isinstance(result, list) and method == "GET":
                    total, (result, extra) = len(result), self._page(result, target, query)
                    result = {inside: result, "total_count": total} if inside else result
                return (
                    status,
                    extra,
                    json.dumps(schemas.reply(schema, result)).encode() if schema else b"",
                )
        raise AssertionError("no such route")

    def _page(self, items, target, query):
        page, headers = int(query.get("page", 1)), {}
        if page * self.page_size < len(items):
            following = (
                f"{self.site}{urlsplit(target).path}?{urlencode(query | {'page': page + 1})}"
            )
            headers["Link"] = f'<{following}>; rel="next"'
        return items[(page - 1) * self.page_size : page * self.page_size], headers

    def _authenticate(self, path, headers):
        credential = headers.get("Authorization", "").removeprefix("Bearer ")
        if path.startswith("/app-manifests/"):
            return ""
        if path == "/app" or path.startswith("/app/") or path.endswith("/installation"):
            try:
                claims = jwt.decode(credential, key_pair()[1], ["RS256"], issuer=str(APP_ID))
            except jwt.PyJWTError:
                raise Refusal(401, "A JSON web token could not be decoded") from None
            assert claims["exp"] - claims["iat"] <= 600
            return APP_LOGIN
        if not (login := LOGINS.get(credential.partition(" ")[0])):
            raise Refusal(401, "Bad credentials")
        return login

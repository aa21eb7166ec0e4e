"""The fake GitHub, with webhooks that come late, twice or never, and with its bad days."""

import contextlib
import hashlib
import heapq
import hmac
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from tests.fake_github.server import FakeGitHub
from tests.support import STAND_IN, GitRepo
from tools.drill.waiting import wait_until

_Reply = tuple[int, dict[str, str], bytes] | None
_Trick = Callable[[Callable[[], _Reply]], _Reply]
_FATES = {"prompt": 85, "dropped": 5, "doubled": 5, "late": 5}
_STALL_SECONDS = 21  # the client gives up after 20
_WRITES = "^(POST|PUT|PATCH) /repos/"


class FakeForge:
    def __init__(self, folder: Path, witness: Path, seed: int) -> None:
        self._witness, self._draws = witness, random.Random(seed)
        repo = GitRepo(folder)
        repo.commit("A stand-in for a framework", self.framework(""))
        self.github = FakeGitHub(repo)
        self.github.page_size = 100
        self.world, self.lock = self.github.world, self.github.lock
        self.webhooks: Counter[str] = Counter()

    def framework(self, trait: str) -> dict[str, str]:
        facts = f"TRAIT = {trait!r}\nWITNESS = {str(self._witness)!r}\n"
        return {"torch/__init__.py": STAND_IN + facts}

    def deliver_to(self, url: str) -> None:
        threading.Thread(target=self._deliver, args=[url], daemon=True).start()

    def fail(self, *, lose_comments: bool) -> None:
        """Writes are carried out before the error, and so tempt a second try.

        A comment that is lost instead costs Paceline a minute's wait.
        """

        def too_late(carry_out: Callable[[], _Reply]) -> _Reply:
            carry_out()
            return 502, {}, b"Bad gateway"

        refused = "" if lose_comments else "^GET"
        self._play([(_WRITES, too_late)] * 2 + [(refused, lambda _: (503, {}, b""))] * 3)

    def limit_rate(self) -> None:
        message = json.dumps({"message": "You have exceeded a secondary rate limit"}).encode()
        self._play([("", lambda _: (403, {"Retry-After": "3"}, message))])

    def time_out(self, *, writing: bool) -> None:
        def stall(carry_out: Callable[[], _Reply]) -> _Reply:
            carry_out()
            self.lock.wait(_STALL_SECONDS)  # which lets other requests by
            return None

        self._play([(_WRITES if writing else "^GET .*/pulls$", stall)])

    def _play(self, tricks: list[tuple[str, _Trick]]) -> None:
        played: list[_Trick] = []

        def counted(trick: _Trick) -> _Trick:
            def play(carry_out: Callable[[], _Reply]) -> _Reply:
                reply = trick(carry_out)
                played.append(trick)
                return reply

            return play

        with self.lock:
            for pattern, trick in tricks:
                self.github.once(pattern, counted(trick))
        wait_until("Paceline has met the forge's fault", lambda: len(played) == len(tricks))

    def _deliver(self, url: str) -> None:
        due: list[tuple[float, str, str, Any]] = []
        with httpx.Client(base_url=url, timeout=10, trust_env=False) as client:
            while True:
                while self.world.outbox:
                    delivery, kind, payload = self.world.outbox.pop(0)
                    (fate,) = self._draws.choices(list(_FATES), list(_FATES.values()))
                    self.webhooks[fate] += 1
                    later = self._draws.uniform(1, 8)
                    delays = {"prompt": [0.0], "doubled": [0.0, later], "late": [later]}
                    for delay in delays.get(fate, []):
                        heapq.heappush(due, (time.monotonic() + delay, delivery, kind, payload))
                while due and due[0][0] <= time.monotonic():
                    with contextlib.suppress(httpx.TransportError):  # GitHub tries only once
                        self._post(client, *heapq.heappop(due)[1:])
                time.sleep(0.05)

    def _post(self, client: httpx.Client, delivery: str, kind: str, payload: Any) -> None:
        body = json.dumps(payload).encode()
        signature = hmac.new(self.github.secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "X-Hub-Signature-256": f"sha256={signature}",
            "X-GitHub-Delivery": delivery,
            "X-GitHub-Event": kind,
        }
        client.post("/github/webhook/", content=body, headers=headers)

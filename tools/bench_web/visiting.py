"""Times pages: one request at a time, in a browser, and from many readers at once."""

import itertools
import random
import shutil
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlencode

import httpx
import numpy as np
from playwright.sync_api import sync_playwright

from dashboard.storage.projects.models import Project
from tools.bench_web.addresses import Addresses
from tools.bench_web.serving import client, timed_get
from tools.bench_web.uploading import Uploader
from tools.throwaway import ServerFailed

READERS = 50
_DRAWN_CASES = 7
# Two frames later, the canvas has reached the screen.
_NOTE_WHEN_DRAWN = """
new MutationObserver((_, observer) => {
  if (!document.querySelector("figure.chart[data-drawn]")) return;
  observer.disconnect();
  requestAnimationFrame(() => requestAnimationFrame(() => { window.drawnAt = performance.now(); }));
}).observe(document, { subtree: true, attributeFilter: ["data-drawn"] });
"""


@dataclass(frozen=True)
class Timings:
    milliseconds: list[float]
    problems: list[str]

    @classmethod
    def of(cls, answers: Sequence[tuple[float, str]]) -> "Timings":
        return cls([ms for ms, _ in answers], [problem for _, problem in answers if problem])

    def percentile(self, percent: float) -> float:
        return float(np.percentile(self.milliseconds, percent))


def time_pages(url: str, addresses: Addresses, headers: Mapping[str, str]) -> dict[str, Timings]:
    """In rounds over all kinds, so that a busy moment does not fall on one. The first warms up."""
    with client(url, headers) as visitor:
        for paths in addresses.values():
            timed_get(visitor, paths[-1])
        rounds = [
            [timed_get(visitor, path) for path in paths]
            for paths in zip(*addresses.values(), strict=True)
        ]
    return dict(zip(addresses, map(Timings.of, zip(*rounds, strict=True)), strict=True))


def find_chromium() -> str:
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise ServerFailed("Chromium is not installed; install it, or leave it out with --only")
    return path


def time_drawing(url: str, project: Project) -> Timings:
    """From navigation until a case's whole history is drawn, each time with an empty cache."""
    cases = sorted(set(project.series.values_list("case", flat=True)))[:_DRAWN_CASES]
    page_url, milliseconds = f"{url}{project.get_absolute_url()}history/", []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        for case in cases:
            page = browser.new_page()
            page.add_init_script(_NOTE_WHEN_DRAWN)
            page.goto(f"{page_url}?{urlencode({'case': case, 'from': 1})}")
            page.wait_for_selector("figure.chart[data-drawn]")
            while (drawn_at := page.evaluate("() => window.drawnAt")) is None:
                page.wait_for_timeout(20)
            milliseconds.append(drawn_at)
            page.close()
        browser.close()
    return Timings(milliseconds, [])


def read_during_uploads(
    url: str, addresses: Addresses, uploader: Uploader, seconds: float
) -> tuple[Timings, Timings]:
    """The readers' requests and the uploads. Nobody pauses between two requests."""
    paths = [*itertools.chain(*addresses.values())]
    deadline = time.monotonic() + seconds

    def read(seed: int) -> list[tuple[float, str]]:
        draws, answers = random.Random(seed), []
        while time.monotonic() < deadline:
            answers.append(timed_get(visitor, draws.choice(paths)))
        return answers

    with client(url) as visitor, ThreadPoolExecutor(READERS) as pool:
        reading, uploads = pool.map(read, range(READERS)), []
        while time.monotonic() < deadline and uploader.commits_left:
            uploads.append(_timed_upload(uploader))
        return Timings.of([*itertools.chain(*reading)]), Timings.of(uploads)


def _timed_upload(uploader: Uploader) -> tuple[float, str]:
    began, problem = time.perf_counter(), ""
    try:
        uploader.send_next()
    except (ServerFailed, httpx.TransportError) as error:
        problem = f"upload {uploader.sent} failed: {error!r}"
    return 1000 * (time.perf_counter() - began), problem

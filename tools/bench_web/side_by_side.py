"""The same uploads to Paceline and to LNT, then the same chart's data from both."""

import statistics
from dataclasses import dataclass

import numpy as np

from tools.bench_web.lnt import Lnt
from tools.bench_web.serving import client, timed_get
from tools.bench_web.uploading import Uploader
from tools.bench_web.workload import RESULTS_A_COMMIT, results_of
from tools.throwaway import ServerFailed

_CHART_ROUNDS = 100
_FRESH = {"Connection": "close"}  # LNT's workers keep no connection, so neither side may


@dataclass(frozen=True)
class Figures:
    results_per_second: float
    chart_ms: float


def compare(url: str, uploader: Uploader, lnt: Lnt | None, commits: int) -> list[Figures]:
    """Paceline's, and LNT's if it is there."""
    seconds = [server.upload(commits) for server in (uploader, lnt) if server]
    sent = [results_of(position)[0].value for position in range(1, commits + 1)]
    with client(url, _FRESH) as visitor:
        addresses = [uploader.chart_path(), *([lnt.url + lnt.chart_path] if lnt else [])]
        line = visitor.get(addresses[0]).raise_for_status().json()["lines"][0]
        drawn = [sent[position - 1] for position in line["x"]]  # a long history is thinned
        if line["count"] != commits or not np.allclose(line["y"], drawn, rtol=1e-4):
            raise ServerFailed("Paceline's chart does not show what was uploaded")
        if lnt:
            values = [row[1] for row in visitor.get(addresses[1]).raise_for_status().json()]
            if len(values) != commits or not np.allclose(values, sent, rtol=1e-4):
                raise ServerFailed("LNT's chart does not show what was uploaded")
        rounds = [[timed_get(visitor, each) for each in addresses] for _ in range(_CHART_ROUNDS)]
    if problems := [problem for each in rounds for _, problem in each if problem]:
        raise ServerFailed(problems[0])
    return [
        Figures(commits * RESULTS_A_COMMIT / took, statistics.median(ms for ms, _ in timings))
        for took, timings in zip(seconds, zip(*rounds, strict=True), strict=True)
    ]

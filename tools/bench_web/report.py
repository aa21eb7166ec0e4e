"""The tables, and the JSON line that ends them. A part that did not run gives null."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from tools.bench_web.side_by_side import Figures
from tools.bench_web.visiting import READERS, Timings

_FAILURES_SHOWN = 10


@dataclass
class WebReport:
    points: int
    pages: dict[str, dict[str, Timings]] = field(default_factory=dict)  # by visitor, then kind
    drawing: Timings | None = None
    servers: list[Figures] = field(default_factory=list)  # Paceline, then LNT
    commits: int = 0
    imported_per_second: float = 0  # of as many commits in one file, which LNT cannot take
    no_lnt: str = ""
    load: tuple[Timings, Timings] | None = None  # reads and uploads
    peak_megabytes: list[float] = field(default_factory=list)

    @property
    def failures(self) -> list[str]:
        timed = [each for kinds in self.pages.values() for each in kinds.values()]
        return [problem for each in [*timed, *(self.load or ())] for problem in each.problems]

    def print(self) -> None:
        print(f"\nA synthetic project of {self.points:,} points.")
        summary = {
            "points": self.points,
            **self._print_pages(),
            **self._print_drawing(),
            **self._print_servers(),
            **self._print_load(),
            "errors": len(self.failures),
        }
        for failure in list(dict.fromkeys(self.failures))[:_FAILURES_SHOWN]:
            print(f"Failed: {failure}")
        rounded = {key: round(v, 2) if isinstance(v, float) else v for key, v in summary.items()}
        print(f"\n{json.dumps(rounded)}")

    def _print_pages(self) -> dict[str, object]:
        worst: dict[str, float] = {}
        for kinds in self.pages.values():
            for kind, timings in kinds.items():
                worst[kind] = max(worst.get(kind, 0), timings.percentile(95))
        slowest_first = sorted(worst, key=lambda kind: -worst[kind])
        if worst:
            print()
            _row("ms", [f"{who} {what}" for who in self.pages for what in ("median", "p95")])
        for kind in slowest_first:
            _row(kind, [cell for kinds in self.pages.values() for cell in _cells(kinds.get(kind))])
        return {
            "worst_p95_ms": max(worst.values(), default=None),
            "worst_page": next(iter(slowest_first), None),
        }

    def _print_drawing(self) -> dict[str, object]:
        if not self.drawing:
            return {"draw_ms": None}
        median, longest = self.drawing.percentile(50), self.drawing.percentile(100)
        print(
            f"\nA whole history drawn in Chromium: median {median:.0f} ms, at most {longest:.0f}."
        )
        return {"draw_ms": median}

    def _print_servers(self) -> dict[str, object]:
        if servers := self.servers:
            print()
            _row(f"{self.commits} commits", ["Paceline", "LNT"][: len(servers)])
            _row("results a second", [f"{each.results_per_second:.0f}" for each in servers])
            _row("the same, as one file", [f"{self.imported_per_second:.0f}"])
            _row("chart data, median ms", [f"{each.chart_ms:.1f}" for each in servers])
        if self.no_lnt:
            print(f"There is no comparison with LNT: {self.no_lnt}")
        if len(servers) < 2:
            return {"upload_ratio": None, "import_ratio": None, "chart_ratio": None}
        ours, theirs = servers
        return {
            "upload_ratio": ours.results_per_second / theirs.results_per_second,
            "import_ratio": self.imported_per_second / theirs.results_per_second,
            "chart_ratio": theirs.chart_ms / ours.chart_ms,
        }

    def _print_load(self) -> dict[str, object]:
        if self.load:
            reads, uploads = self.load
            print(
                f"\n{READERS} readers: {len(reads.milliseconds)} requests, "
                f"p95 {reads.percentile(95):.0f} ms, {len(reads.problems)} errors. "
                f"Meanwhile {len(uploads.milliseconds)} uploads, {len(uploads.problems)} errors."
            )
        peaks = ", ".join(f"{each:.0f}" for each in self.peak_megabytes)
        print(f"Peak RSS of the web processes: {peaks} MB.")
        return {"peak_rss_mb": max(self.peak_megabytes, default=None)}


def _cells(timings: Timings | None) -> list[str]:
    if timings is None or timings.problems:
        return ["failed" if timings else ""] * 2
    return [f"{timings.percentile(percent):.1f}" for percent in (50, 95)]


def _row(heading: str, cells: Sequence[str]) -> None:
    print(f"{heading:28}{''.join(f'{cell:>18}' for cell in cells)}")

"""Groups series into charts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from dashboard.storage.results.models import Series

MOST_LINES = 12


@dataclass(frozen=True)
class Chart:
    series: Sequence[Series]
    proposed: float | None = None  # a pull request's head, beside the history

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(each.case for each in self.series))

    @property
    def device(self) -> str:
        return ", ".join(dict.fromkeys(str(each.testbed) for each in self.series))

    @property
    def query(self) -> str:
        return urlencode([("series", each.pk) for each in self.series])

    @property
    def page_query(self) -> str:
        """The query string of the page that shows this chart alone."""
        cases = dict.fromkeys(each.case for each in self.series)
        testbeds = dict.fromkeys(each.testbed_id for each in self.series)
        fields = {"metric": self.series[0].metric, "case": [*cases], "testbed": [*testbeds]}
        fields |= {"branch": branch} if (branch := self.series[0].branch) else {}
        return urlencode(
            fields | ({"overlay": 1} if len(cases) * len(testbeds) > 1 else {}), doseq=True
        )


def natural_order(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), text)


def group(series: Iterable[Series], *, overlay: bool = False) -> list[Chart]:
    """A chart for each case and testbed, or as few as the units and a legend allow."""
    groups = defaultdict(list)
    for each in sorted(
        series, key=lambda each: (natural_order(each.case), each.testbed_id, each.pk)
    ):
        groups[(each.metric, each.unit) if overlay else each.benchmark_key].append(each)
    return [
        Chart(alike[start : start + MOST_LINES])
        for alike in groups.values()
        for start in range(0, len(alike), MOST_LINES)
    ]

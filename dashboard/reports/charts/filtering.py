"""The filters of the charts page, which its links and its export share."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.search import containing


@dataclass(frozen=True)
class SeriesFilter:
    """A SeriesFilter chooses series of one branch. A field that is empty allows any value."""

    branch: str = ""
    metric: str = ""
    search: str = ""
    cases: Collection[str] = ()
    testbeds: Collection[int] = ()
    frameworks: Collection[str] = ()

    def apply(self, project: Project) -> QuerySet[Series]:
        wanted = {
            "metric": self.metric,
            "case__in": self.cases,
            "testbed__in": self.testbeds,
            "framework__in": self.frameworks,
        }
        series = project.series.filter(containing("case", self.search.strip()), branch=self.branch)
        return series.filter(joined_to=None, **{key: each for key, each in wanted.items() if each})

    def for_relative_speed(self, project: Project) -> "SeriesFilter":
        """The same, with the other side of the ratio if the chosen frameworks lack one."""
        chosen, references = {*self.frameworks}, {*project.config.all_references}
        if chosen and not chosen & references:
            chosen |= references
        elif chosen and chosen <= references:
            chosen.add(project.config.subject.label)
        return replace(self, frameworks=chosen)

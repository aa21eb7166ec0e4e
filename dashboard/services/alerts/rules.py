"""Has alerts and uploaded verdicts follow a change of thresholds or of what is muted."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce

from benchmarks.config.plans import rules_for
from benchmarks.config.schema import Config
from dashboard.services.results.rechecking import recheck
from dashboard.services.uploads.judging import judge_open_uploads
from dashboard.storage.projects.models import Project
from dashboard.storage.sql import batches


def projects_with_new_rules() -> QuerySet[Project]:
    present = Project.objects.alias(
        checked=Coalesce("checked_configuration", 0),
        measuring_with=Coalesce("tip_configuration", "configuration"),
    )
    return present.exclude(checked=F("measuring_with"))


def follow_rules(project: Project) -> None:
    present = project.tip_configuration_id or project.configuration_id
    if project.checked_configuration_id == present:
        return
    old = project.checked_configuration.config if project.checked_configuration else None
    new = project.measuring.config
    series = list(project.series.values_list("pk", "case"))
    cases = {case for case in {case for _, case in series} if _differs(old, new, case)}
    with transaction.atomic():
        for some in batches([number for number, case in series if case in cases]):
            recheck(some)
        Project.objects.filter(pk=project.pk).update(checked_configuration=present)
        if cases:
            judge_open_uploads(project)
    project.checked_configuration_id = present


def _differs(old: Config | None, new: Config, case: str) -> bool:
    if old is None:  # an earlier release left the alerts of a muted case open
        return rules_for(new, case).muted
    before, after = (
        (rules_for(each, case), each.alerts.drift_percent, [*each.all_references])
        for each in (old, new)
    )
    return before != after

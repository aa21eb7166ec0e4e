"""Stores the versions of a project's configuration, and tells how they differ."""

import difflib
import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from benchmarks.config.reading import ProjectFile
from dashboard.services.audit import COMMAND_LINE, Actor
from dashboard.services.errors import Declined
from dashboard.services.git.suites import follow_tip_suites
from dashboard.services.queue.scheduling import follow_configuration
from dashboard.storage.projects.models import Configuration, Project, PullRequest
from dashboard.storage.runs.models import Build

_MOST_NAMED = 12


@transaction.atomic
def apply_project(file: ProjectFile, actor: Actor = COMMAND_LINE) -> tuple[Project, str]:
    """Returns the project, and "created", "updated" or "unchanged"."""
    content = {
        "text": file.text,
        "values": file.config.model_dump_json(exclude_unset=True),
        "suite_files": file.files,
    }
    name = file.config.name
    project = Project.objects.select_for_update(no_key=True).filter(name=name).first()
    if project is None:
        if renamed := Project.named(name):
            raise Declined(f"name: project {name} was renamed to {renamed}; use that, or another")
        configuration = Configuration.objects.create(**content, actor=actor.name)
        project = Project.objects.create(
            name=name, configuration=configuration, checked_configuration=configuration
        )
        project.versions.add(configuration)
        return project, "created"
    earlier = project.configuration
    if all(getattr(earlier, key) == value for key, value in content.items()):
        return project, "unchanged"
    version = earlier.version + 1
    project.configuration = project.versions.create(**content, actor=actor.name, version=version)
    project.next_poll_at = timezone.now()
    project.save(update_fields=["configuration", "next_poll_at"])
    changes = summarise_changes(earlier, project.configuration)
    actor.did(project, f"Changed the configuration to version {version}: {changes}")
    follow_tip_suites(project, project.tip)
    if (earlier.config.builds, earlier.config.subject.fetch) != (
        file.config.builds,
        file.config.subject.fetch,
    ):
        # What is known of the builds was read by the old rules.
        project.builds.exclude(status=Build.Status.READY).delete()
        old, new = earlier.config.builds, file.config.builds
        if (old.artifact, old.trial_merges) != (new.artifact, new.trial_merges):
            project.builds.all().delete()
    follow_configuration(project)
    refresh_open_pulls(project)
    return project, "updated"


def refresh_open_pulls(project: Project) -> None:
    opened = project.pull_requests.filter(state=PullRequest.State.OPEN)
    if not project.config.github:  # plain git takes a declined pull request for open
        recently = timezone.now() - timedelta(days=project.config.recent_days)
        opened = opened.filter(pushed_at__gte=recently)
    project.refreshes.filter(key__in=opened.values("key")).update(routine_at=timezone.now())


def summarise_changes(old: Configuration, new: Configuration) -> str:
    """The keys that differ. Only numbers and switches get their values, as text may be secret."""
    before, after = (dict(_flatten(each.config.model_dump(mode="json"))) for each in (old, new))

    def describe(key: str) -> str:
        values = before.get(key), after.get(key)
        if all(isinstance(each, int | float | None) for each in values):
            was, now = (
                "unset" if each is None else json.dumps(each).removesuffix(".0") for each in values
            )
            return f"{key} {was} → {now}"
        return key

    changes = [describe(key) for key in before | after if before.get(key) != after.get(key)]
    files = old.suite_files | new.suite_files
    changes += [name for name in files if old.suite_files.get(name) != new.suite_files.get(name)]
    more = f", and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else ""
    return ", ".join(changes[:_MOST_NAMED]) + more or "only comments or layout"


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def differences(old: Configuration | None, new: Configuration) -> list[str]:
    """A unified diff of two versions, with their suite files."""
    before = {"configuration": old.text, **old.suite_files} if old else {}
    after = {"configuration": new.text, **new.suite_files}
    lines: list[str] = []
    for name in before | after:
        texts = before.get(name, "").splitlines(), after.get(name, "").splitlines()
        lines += difflib.unified_diff(*texts, name, name, lineterm="")
    return lines


def merge_edits(seen: str, present: str, edited: str) -> tuple[str, bool]:
    """Both changes to `seen` in one text, and whether they clash. Clashes are marked as by git."""
    with tempfile.TemporaryDirectory() as folder:
        texts = {"yours": edited, "earlier": seen, "theirs": present}
        for name, text in texts.items():
            Path(folder, name).write_text(text.rstrip("\n") + "\n", encoding="utf-8")
        command = ["git", "merge-file", "--stdout", *texts]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    return done.stdout, bool(done.returncode)

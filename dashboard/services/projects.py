"""Renames, archives and deletes a project, and takes its configuration back. Each is audited."""

import re
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from benchmarks.config.reading import ConfigError, ProjectFile, parse_project
from benchmarks.processes.folders import remove_folder
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project, refresh_open_pulls
from dashboard.services.errors import Declined
from dashboard.services.git.mirror import mirror_path
from dashboard.services.queue import scheduling
from dashboard.storage.projects.models import Configuration, Project
from dashboard.storage.runs.models import UNFINISHED

_NAME = re.compile(r"""^(\s*["']?name["']?\s*=\s*)("[^"\n]*"|'[^'\n]*')""", re.MULTILINE)


@transaction.atomic
def revert(actor: Actor, project: Project, version: int, seen: int | None = None) -> str:
    """Apply an earlier version as a new one, unless the present one is no longer `seen`."""
    project = Project.locked(project.pk)
    if seen not in (None, present := project.configuration.version):
        raise Declined(
            f"Nothing was changed: meanwhile, version {present} was applied. Look again."
        )
    if not (earlier := project.versions.filter(version=version).first()):
        raise Declined(f"There is no version {version}; they run from 1 to {present}.")
    if apply_project(_under_name(earlier, project.name), actor)[1] == "unchanged":
        raise Declined(f"Version {version} is the same as the present one.")
    return f"Version {present + 1} is now in force. It is a copy of version {version}."


@transaction.atomic
def rename(actor: Actor, project: Project, name: str) -> str:
    project = Project.locked(project.pk)
    if name == (former := project.name):
        raise Declined(f"It is called {name} already.")
    file = _under_name(project.configuration, name)
    if Project.named(name) not in (None, project):
        raise Declined(f"The name {name} is taken; choose another.")
    project.name, project.former_names = name, [*project.former_names, former]
    if not project.config.github:
        project.known_names = [*project.known_names, f"git/{former}".lower()]
    project.save(update_fields=["name", "former_names", "known_names"])
    apply_project(file, actor)
    told = f"{actor.did(project, f'Renamed {former} to {name}')}. The old addresses keep working."
    if file.config.github and file.config.github.check:
        told += f" Its check is now {file.config.check_name}; change any rule that requires it."
    return told


@transaction.atomic
def archive(actor: Actor, project: Project, *, archived: bool = True) -> str:
    project = Project.locked(project.pk)
    if bool(project.archived_at) == archived:
        raise Declined(f"{project} is {'already' if archived else 'not'} archived.")
    project.archived_at, project.next_poll_at = timezone.now() if archived else None, timezone.now()
    project.save(update_fields=["archived_at", "next_poll_at"])
    if archived:
        scheduling.cancel(project.runs.filter(state__in=UNFINISHED), "the project was archived")
    else:
        refresh_open_pulls(project)
    return actor.did(project, f"Archived {project}" if archived else f"Brought {project} back")


def delete(actor: Actor, project: Project, confirmation: str) -> str:
    if confirmation != project.name:
        raise Declined(f"Nothing was deleted. To confirm, give the project's name: {project}.")
    with transaction.atomic():
        versions = list(Project.locked(project.pk).versions.values_list("pk", flat=True))
        Project.objects.filter(pk=project.pk).delete()
        Configuration.objects.filter(pk__in=versions).delete()
        told = actor.did(None, f"Deleted the project {project}")
    remove_folder(mirror_path(project))
    return told


def _under_name(stored: Configuration, name: str) -> ProjectFile:
    """A stored version with the project's name, and that of its check, replaced."""
    if not re.fullmatch(r"[\w.-]{1,50}", name):
        raise Declined("A name has up to 50 letters, digits, '-', '_' or '.'.")
    text = _NAME.sub(lambda found: f'{found[1]}"{name}"', stored.text, count=1)
    check = re.escape(stored.config.check_name)
    text = re.sub(f"""(?<=["']){check}(?=["'])""", f"paceline/{name}", text)
    try:
        file = parse_project(text, lambda path: str(stored.suite_files[path]))
    except ConfigError as error:
        raise Declined(str(error)) from None
    if file.config.name != name:
        raise Declined(f'Write its name on a line of its own first: name = "{stored.config.name}"')
    resolved = {"repository": stored.config.repository}  # its text may have a relative path
    return replace(file, config=file.config.model_copy(update=resolved))

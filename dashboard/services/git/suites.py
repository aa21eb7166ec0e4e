"""Derives the configuration of a commit or a pull request from the suites in the repository."""

from dataclasses import replace

from benchmarks.config.reading import ConfigError, ProjectFile
from benchmarks.config.repository_suites import SuiteSet, suites_at, with_trials
from benchmarks.digest import digest
from benchmarks.git import GitError, Repository
from dashboard.services.git.mirror import mirror_path
from dashboard.storage.projects.models import Configuration, Project, PullRequest

_NOT_TRIED = "Its changes to the suites are not tried, as it comes from a fork."


def follow_tip_suites(project: Project, tip: str) -> None:
    """Store the default branch's suites. If they are invalid, the last valid ones stay."""
    project.suites_problem = ""
    if project.config.suites_file and tip:
        try:
            found = _read(project, tip)
            project.tip_configuration = _store(project, found) if found else None
            if not found:
                raise ConfigError([f"there is no file {project.config.suites_file}"])
        except (ConfigError, GitError) as error:
            project.suites_problem = str(error)
    project.save(update_fields=["tip_configuration", "suites_problem"])


def configuration_at(project: Project, commit: str) -> Configuration:
    if not project.config.suites_file:
        return project.configuration
    return _store(project, _valid_suites(project, commit))


def follow_pull_suites(pull: PullRequest) -> None:
    """Give a pull request its base's suites, and a trusted one its own on trial as well."""
    project, wanted = pull.project, pull.pairing.trusted_base or pull.pairing.wanted_base
    basis = digest(project.configuration_id, pull.head, pull.base, wanted, pull.trusted)
    if not (project.config.suites_file and wanted) or basis == pull.configuration_basis:
        return
    if not all(map(Repository(mirror_path(project)).resolve, (pull.head, pull.base, wanted))):
        return  # its next refresh fetches them
    base, problem, remark = _valid_suites(project, wanted), "", ""
    suites = base
    try:
        if _touches_suites(pull) and (head := _read(project, pull.head)):
            suites = with_trials(base, _valid_suites(project, pull.base), head)
    except ConfigError as error:
        problem = error.problems[0]
    if suites != base and not pull.trusted:
        suites, remark = replace(base, replaced=suites.replaced), _NOT_TRIED
    pull.configuration, pull.configuration_basis = _store(project, suites, problem, remark), basis
    pull.save(update_fields=["configuration", "configuration_basis"])


def _touches_suites(pull: PullRequest) -> bool:
    def seen(commit: str) -> object:
        try:
            return _read(pull.project, commit)
        except ConfigError as error:
            return error.problems

    return seen(pull.head) != seen(pull.base)


def _read(project: Project, commit: str) -> SuiteSet | None:
    applied = project.configuration
    file = ProjectFile(applied.text, applied.config, applied.suite_files)
    return suites_at(file, Repository(mirror_path(project)), commit)


def _valid_suites(project: Project, commit: str) -> SuiteSet:
    """A commit's suites, or the default branch's if it has no valid ones."""
    try:
        if found := _read(project, commit):
            return found
    except ConfigError:
        pass
    return SuiteSet(project.measuring.config, project.measuring.suite_files)


def _store(
    project: Project, suites: SuiteSet, problem: str = "", remark: str = ""
) -> Configuration:
    content = {
        "values": suites.config.model_dump_json(exclude_unset=True),
        "suite_files": suites.files,
        "trials": suites.trials,
        "replaced": suites.replaced,
        "problem": problem,
        "remark": remark,
    }
    derived, key = project.configuration.derived, digest(content)
    return derived.filter(digest=key).first() or derived.create(
        digest=key, text=project.configuration.text, **content
    )

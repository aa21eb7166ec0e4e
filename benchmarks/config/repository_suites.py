"""Suites that a project keeps in its repository, and what a pull request changes in them."""

import io
import posixpath
from dataclasses import dataclass, field
from typing import Any

from benchmarks.config.reading import ConfigError, ProjectFile, parse_toml, read_text, validate
from benchmarks.config.schema import EDITED, Config, SuiteSettings
from benchmarks.git import GitError, Repository

_TABLES = ("suites", "cases")
_STORED, _HEAD = "repository/", "head/"  # keep these files apart from the project's own
_LONGEST_NAME = 50 - len(EDITED)


@dataclass(frozen=True)
class SuiteSet:
    """A SuiteSet is a configuration with the suites of one commit, and any that are on trial."""

    config: Config
    files: dict[str, str]
    trials: dict[str, str] = field(default_factory=dict)  # suite: "new" or "changed"
    replaced: list[str] = field(default_factory=list)  # suites that head edits or removes


def suites_at(project: ProjectFile, repository: Repository, commit: str) -> SuiteSet | None:
    """The project with the suites in a commit's `suites_file`. None if it has no such file."""
    path = posixpath.normpath(project.config.suites_file or "")
    if not repository.has_file(commit, path):
        return None

    def read(name: str) -> str:
        if name in project.files:
            return project.files[name]
        try:
            return read_text(io.BytesIO(repository.read_file(commit, name.removeprefix(_STORED))))
        except GitError:
            raise ConfigError(["is not in the commit; check the path"]) from None

    try:
        tables = _merged(project.config, parse_toml(read(path)), posixpath.dirname(path))
        return SuiteSet(*validate(tables, read))
    except ConfigError as error:
        problems = (f"{path}: {each.replace(_STORED, '', 1)}" for each in error.problems)
        raise ConfigError(problems) from None


def with_trials(base: SuiteSet, fork_point: SuiteSet, head: SuiteSet) -> SuiteSet:
    """Base's suites, which decide, and beside them those that head has added or edited."""
    suites, files, trials = dict(base.config.suites), dict(base.files), {}
    edited = [
        name
        for name in head.config.suites | base.config.suites
        if work_of(head, name) not in (work_of(fork_point, name), work_of(base, name))
    ]
    for name in edited:
        if suite := head.config.suites.get(name):
            trial = name[:_LONGEST_NAME] + EDITED if name in base.config.suites else name
            trials[trial] = "changed" if name in base.config.suites else "new"
            if suite.file:
                files[_HEAD + suite.file] = head.files[suite.file]
                suite = suite.model_copy(update={"file": _HEAD + suite.file})
            suites[trial] = suite
    replaced = [name for name in edited if name in base.config.suites]
    return SuiteSet(base.config.model_copy(update={"suites": suites}), files, trials, replaced)


def work_of(suites: SuiteSet, name: str) -> object:
    """All that shapes a suite's work, which its limits and triggers do not."""
    if not (suite := suites.config.suites.get(name)):
        return None
    keys = suite.model_dump(exclude={*SuiteSettings.model_fields, "file"})
    return keys, suites.files.get(suite.file or "")


def _merged(config: Config, given: dict[str, Any], folder: str) -> dict[str, Any]:
    tables = config.model_dump(exclude_unset=True)
    for name, table in given.items():
        if name not in _TABLES or not isinstance(table, dict):
            raise ConfigError([f"{name}: this file takes only [suites.NAME] and [cases.ID] tables"])
        if clashes := table.keys() & tables.get(name, {}).keys():
            raise ConfigError([f"{name}.{min(clashes)}: the project's own file has it already"])
        if table:
            tables[name] = tables.get(name, {}) | table
    for suite in given.get("suites", {}).values():
        if isinstance(suite, dict) and isinstance(file := suite.get("file"), str):
            suite["file"] = _STORED + posixpath.normpath(posixpath.join(folder, file))
    return tables

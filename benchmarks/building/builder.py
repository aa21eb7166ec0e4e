"""Runs a project's build command on a commit, or finds the result in the cache."""

import contextlib
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import Interpreter
from benchmarks.config.schema import Subject
from benchmarks.digest import digest
from benchmarks.evidence import Failure, Side
from benchmarks.git import GitError, Repository
from benchmarks.processes.environment import building_environment
from benchmarks.processes.launcher import describe_exit, run_to_end

NOT_READY_STATUS = 75  # EX_TEMPFAIL


class BuildFailed(Exception):
    def __init__(self, message: str, log: str) -> None:
        super().__init__(message)
        self.log = log

    def blaming(self, side: Side) -> Failure:
        return Failure(side=side, kind="build", message=str(self), log=self.log)


class BuildNotReady(Exception):
    """The command fetches what CI has not made yet."""


@dataclass(frozen=True)
class Builder:
    repository: Repository
    subject: Subject
    interpreter: Interpreter
    cache: BuildCache
    stop: threading.Event
    on_output: Callable[[bytes], None] | None = None  # of the project's commands

    @property
    def recipe(self) -> str:
        return digest(self.subject.build, self.subject.import_path, self.interpreter.fingerprint)

    @contextlib.contextmanager
    def use(
        self, commit: str, scope: str | None, *, pull_request: str = "", separate: bool = False
    ) -> Iterator[Path]:
        """The folder to import from.

        What one `scope` builds serves no other, but all may use the trusted builds, made
        with no scope, unless they ask for a `separate` one.
        """
        tree = self.repository.resolve(commit, "tree")
        if tree is None:
            raise GitError(f"commit {commit[:12]} is not in the repository")
        key = digest(tree, self.recipe, None)
        if scope and (separate or not self.cache.has(key)):
            key = digest(tree, self.recipe, scope)

        def make(output: Path, scratch: Path) -> None:
            if self.subject.build:
                self.run_in_checkout(self.subject.build, commit, pull_request, output, scratch)
            else:
                self.repository.check_out(commit, output)
                shutil.rmtree(output / ".git")
            self._compile(output / self.subject.import_path)

        with self.cache.use(key, make) as files:
            yield files / self.subject.import_path

    def run_in_checkout(
        self,
        command: str,
        commit: str,
        pull_request: str,
        output: Path,
        source: Path,
        importable: Path | None = None,
    ) -> None:
        """Check the commit out into `source`, where the command must fill `output`."""
        self.repository.check_out(commit, source)
        env = building_environment() | {
            "PACELINE_COMMIT": commit,
            "PACELINE_TREE": self.repository.resolve(commit, "tree") or "",
            "PACELINE_PULL_REQUEST": pull_request,
            "PACELINE_OUTPUT": str(output),
            "PACELINE_PYTHON": self.interpreter.path,
        }
        if importable:
            env |= {"PYTHONPATH": str(importable), "PYTHONDONTWRITEBYTECODE": "1"}
        minutes = self.subject.build_timeout_minutes
        status, log = run_to_end(
            ["/bin/sh", "-ec", command],
            env=env,
            cwd=source,
            seconds=minutes * 60,
            stop=self.stop,
            on_output=self.on_output,
        )
        if status == NOT_READY_STATUS:
            raise BuildNotReady(log.strip().rpartition("\n")[2][:300])
        if status is None:
            raise BuildFailed(f"did not build within {minutes:g} minutes", log)
        if status:
            raise BuildFailed(f"did not build: the command {describe_exit(status)}", log)
        if not any(output.iterdir()):
            raise BuildFailed("did not build: the command left $PACELINE_OUTPUT empty", log)

    def _compile(self, folder: Path) -> None:
        """Measured processes write no bytecode, and would otherwise compile at every launch."""
        package = folder / self.subject.import_name.partition(".")[0]
        if package.is_dir() and not package.is_symlink():
            command = [self.interpreter.path, "-I", "-m", "compileall", "-qq", str(package)]
            run_to_end(command, env=building_environment(), cwd=None, seconds=600, stop=self.stop)

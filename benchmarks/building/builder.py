"""Runs a project's build command on a commit, or finds the result in the cache."""

import contextlib
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import Interpreter
from benchmarks.config.schema import Subject
from benchmarks.digest import digest
from benchmarks.git import GitError, Repository, without_credentials
from benchmarks.home import stall_seconds
from benchmarks.processes.environment import fetching_environment
from benchmarks.processes.folders import bytes_on_disk
from benchmarks.processes.process_group import Isolation, MachineFault, OverLimit, ProcessGroup
from benchmarks.processes.process_tree import Stalled, describe_exit, run_to_end
from benchmarks.records.evidence import Failure, Side

NOT_READY_STATUS = 75  # EX_TEMPFAIL
_COMPILE_SECONDS = 600
_QUIET_DOWNLOAD_FACTOR = 10  # it may download elsewhere, and print nothing meanwhile
_LAST_WORDS = 4000  # characters


class BuildFailed(Exception):
    def __init__(self, message: str, log: str) -> None:
        super().__init__(message)
        self.log = log

    def blaming(self, side: Side) -> Failure:
        return Failure(side=side, kind="build", message=str(self), log=self.log)


class BuildNotReady(Exception):
    """The build or fetch command is waiting for something that CI has not made yet."""


@dataclass(frozen=True)
class Builder:
    """A Builder turns one project's commits into importable builds, through the cache."""

    repository: Repository
    subject: Subject
    interpreter: Interpreter
    cache: BuildCache
    stop: threading.Event
    on_output: Callable[[bytes], None] | None = None  # of the project's commands
    isolation: Isolation = field(default_factory=Isolation)

    @property
    def recipe(self) -> str:
        subject, environment = self.subject, dict(self.isolation.environment)
        optional = filter(None, (subject.fetch, environment))
        return digest(subject.build, subject.import_path, self.interpreter.fingerprint, *optional)

    def needs(self, importable: Path) -> list[Path]:
        """The paths that a sandbox must show. Not `importable`, which may be a symlink."""
        return [*self.interpreter.needs, self.top_of(importable)]

    def top_of(self, importable: Path) -> Path:
        return [importable, *importable.parents][len(Path(self.subject.import_path).parts)]

    @contextlib.contextmanager
    def use(
        self, commit: str, scope: str | None, *, pull_request: str = "", separate: bool = False
    ) -> Iterator[Path]:
        """Build a commit or reuse its build, and yield the folder to import from.

        What one `scope` builds serves no other, but all may use the trusted builds, made with no
        scope, unless they ask for a `separate` one.
        """
        tree = self.repository.resolve(commit, "tree")
        if tree is None:
            raise GitError(f"commit {commit[:12]} is not in the repository")
        key = digest(tree, self.recipe, None)
        if scope and (separate or not self.cache.has(key)):
            key = digest(tree, self.recipe, scope)

        def make(output: Path, scratch: Path) -> None:
            subject = self.subject
            if subject.build:
                fetched = scratch / "fetched" if subject.fetch else None
                if fetched:
                    self._fetch(commit, pull_request, fetched)
                self.run_in_checkout(
                    subject.build, commit, pull_request, output, scratch / "source", fetched=fetched
                )
            elif subject.fetch:
                self._fetch(commit, pull_request, output)
            else:
                self.repository.check_out(commit, output)
                shutil.rmtree(output / ".git")
            self._compile(output)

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
        fetched: Path | None = None,
    ) -> None:
        """Check the commit out into `source`, where the command must fill `output`."""
        self.repository.check_out(commit, source)
        env = self._variables(commit, pull_request, output)
        readable = [self.repository.objects, *self.interpreter.needs]
        if importable:
            env |= {"PYTHONPATH": str(importable), "PYTHONDONTWRITEBYTECODE": "1"}
            readable += self.needs(importable)
        if fetched:
            env["PACELINE_FETCHED"] = str(fetched)
            readable.append(fetched)
        minutes = self.subject.build_timeout_minutes
        with ProcessGroup(
            self.isolation, readable=readable, writable=[source, output], network=True
        ) as group:
            shell = ["/bin/sh", "-ec", command]
            tree = group.start(shell, env=env, cwd=source, on_output=self.on_output)
            try:
                status = group.run(tree, minutes * 60, self.stop)
            except OverLimit as excess:
                raise BuildFailed(f"did not build: the command {excess}", tree.log) from None
            log = tree.log
            self.isolation.require_room(
                log[-_LAST_WORDS:] + describe_exit(status) if status else ""
            )
        if status == NOT_READY_STATUS:
            raise BuildNotReady(_last_line(log))
        if status is None:
            raise BuildFailed(f"did not build within {minutes:g} minutes", log)
        if status:
            raise BuildFailed(f"did not build: the command {describe_exit(status)}", log)
        if not any(output.iterdir()):
            raise BuildFailed("did not build: the command left $PACELINE_OUTPUT empty", log)

    def _variables(self, commit: str, pull_request: str, output: Path) -> dict[str, str]:
        return {
            "PACELINE_COMMIT": commit,
            "PACELINE_TREE": self.repository.resolve(commit, "tree") or "",
            "PACELINE_PULL_REQUEST": pull_request,
            "PACELINE_OUTPUT": str(output),
            "PACELINE_PYTHON": self.interpreter.path,
        }

    def _fetch(self, commit: str, pull_request: str, output: Path) -> None:
        """Run `subject.fetch`, outside the sandbox and the checkout. It never blames the commit."""
        output.mkdir(parents=True, exist_ok=True)
        env = fetching_environment() | dict(self.isolation.environment)
        try:
            status, log = run_to_end(
                ["/bin/sh", "-ec", self.subject.fetch or ""],
                env=env | self._variables(commit, pull_request, output),
                cwd=output,
                seconds=self.subject.build_timeout_minutes * 60,
                stop=self.stop,
                on_output=self.on_output,
                stall_seconds=_QUIET_DOWNLOAD_FACTOR * stall_seconds(),
                other_progress=lambda: bytes_on_disk(output),
            )
        except Stalled as stall:
            raise Stalled(f"subject.fetch {stall}") from None
        self.isolation.require_room()
        if status == NOT_READY_STATUS:
            raise BuildNotReady(_last_line(log))
        if status != 0:
            ending = "ran out of time" if status is None else describe_exit(status)
            raise MachineFault(f"subject.fetch {ending}: {_last_line(log)}".removesuffix(": "))

    def _compile(self, output: Path) -> None:
        """Compile the package's bytecode, which measured processes would redo at every launch."""
        package = output / self.subject.import_path / self.subject.import_name.partition(".")[0]
        if package.is_dir() and not package.is_symlink():
            command = [self.interpreter.path, "-I", "-m", "compileall", "-qq", str(package)]
            with ProcessGroup(
                self.isolation, readable=self.interpreter.needs, writable=[output]
            ) as group:
                try:
                    group.run(group.start(command, env={}), _COMPILE_SECONDS, self.stop)
                except OverLimit as excess:
                    raise BuildFailed(f"did not build: compiling it {excess}", "") from None
                self.isolation.require_room()  # or cut-off bytecode would be cached


def _last_line(log: str) -> str:
    return without_credentials(log.strip().rpartition("\n")[2])[:300]

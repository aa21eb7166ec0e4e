"""Runs a project's build command on a commit, or finds the result in the cache."""

import contextlib
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import Interpreter
from benchmarks.building.submodules import BadSubmodule, Submodules
from benchmarks.building.wheels import BadWheel, install_wheels, unpack
from benchmarks.config.schema import Subject
from benchmarks.digest import digest
from benchmarks.git import GitError, Repository, is_full_sha, without_credentials
from benchmarks.home import stall_seconds
from benchmarks.processes.environment import fetching_environment
from benchmarks.processes.folders import bytes_on_disk
from benchmarks.processes.process_group import Isolation, MachineFault, OverLimit, ProcessGroup
from benchmarks.processes.process_tree import Stalled, describe_exit, run_to_end
from benchmarks.records.evidence import Failure, Side

NOT_READY_STATUS = 75  # EX_TEMPFAIL
COMMIT_FILE = "paceline-commit"  # in which a build may say what it was built from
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

    def __init__(self, message: str, commit: str, found: str = "") -> None:
        super().__init__(message)
        self.commit, self.found = commit, found  # `found`: a build came, but of that commit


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
    submodules: Submodules | None = None
    download: Callable[[str, Path], None] | None = None  # a commit's artifact, to a file
    artifacts: Mapping[str, int] = field(default_factory=dict)  # their ids, by commit
    trial_merges: Mapping[str, str] = field(default_factory=dict)  # built in a commit's place

    @property
    def recipe(self) -> str:
        subject, environment = self.subject, dict(self.isolation.environment)
        optional = filter(None, (subject.fetch, environment, bool(self.download)))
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
        has_submodules = self.submodules and self.repository.has_file(commit, ".gitmodules")
        optional = self.artifacts.get(commit), self.trial_merges.get(commit), bool(has_submodules)
        key = digest(tree, self.recipe, None, *filter(None, optional))
        if scope and (separate or not self.cache.has(key)):
            key = digest(tree, self.recipe, scope, *filter(None, optional))

        def make(output: Path, scratch: Path) -> None:
            try:
                self._make(commit, pull_request, output, scratch)
            except BadWheel as problem:
                raise BuildFailed(f"did not build: {problem}", "") from None
            self._compile(output)

        with self.cache.use(key, make) as files:
            yield files / self.subject.import_path

    def _make(self, commit: str, pull_request: str, output: Path, scratch: Path) -> None:
        subject, fetched = self.subject, None
        if self.download:
            scratch.mkdir()
            self.download(commit, scratch / "artifact.zip")
            unpack(scratch / "artifact.zip", fetched := scratch / "fetched")
        elif subject.fetch:
            fetched = scratch / "fetched" if subject.build else output
            self._fetch(commit, pull_request, fetched)
        if fetched:
            self._require_commit(commit, fetched)
        if subject.build:
            source = scratch / "source"
            self.run_in_checkout(
                subject.build, commit, pull_request, output, source, fetched=fetched
            )
            self._require_commit(commit, output)
        elif fetched and fetched != output:
            install_wheels(fetched, output, self.interpreter.version)
        elif not fetched:
            self._check_out(commit, output)
            for folder in list(output.rglob(".git")):
                shutil.rmtree(folder)

    def _require_commit(self, commit: str, folder: Path) -> None:
        """Refuse a build that says that it is of another commit than the server expects."""
        if (file := folder / COMMIT_FILE).is_file() and not file.is_symlink():
            with file.open(encoding="utf-8-sig", errors="replace") as opened:
                stated = opened.read(100).strip().lower()
            if not is_full_sha(stated):
                raise BuildFailed(f"did not build: {COMMIT_FILE} must hold one full SHA", "")
            if stated != (self.trial_merges.get(commit) or commit):
                raise BuildNotReady(f"the build that came is of {stated[:10]}", commit, stated)

    def _check_out(self, commit: str, folder: Path) -> list[Path]:
        """Check a commit out with its submodules. Returns the object folders that it borrows."""
        self.repository.check_out(commit, folder)
        try:
            inner = (
                self.submodules.check_out(self.repository, commit, folder)
                if self.submodules
                else []
            )
        except BadSubmodule as problem:
            raise BuildFailed(f"did not build: {problem}", "") from None
        return [self.repository.objects, *inner]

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
        readable = [*self._check_out(commit, source), *self.interpreter.needs]
        env = self._variables(commit, pull_request, output)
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
            raise BuildNotReady(_last_line(log), commit)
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
            raise BuildNotReady(_last_line(log), commit)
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

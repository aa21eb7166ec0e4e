"""The git commands that server, worker and `compare` share."""

import contextlib
import os
import re
import subprocess
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from benchmarks.home import stall_seconds
from benchmarks.processes.folders import remove_folder
from benchmarks.processes.process_tree import Stalled, describe_exit, run_to_end

_LONGEST_SECONDS = 1800
_LARGEST_READ_BYTES = 16 * 2**20
_NOT_AN_ERROR = re.compile(r"^( |From |(remote: )?(Total \d|[A-Z][a-z ]+: +\d)|$)")
# Set inside git hooks, where they would send every command to the hook's repository.
_REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}


class GitError(Exception):
    pass


class GitStalled(GitError):
    pass


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


@dataclass(frozen=True)
class Repository:
    """A Repository runs git commands in one folder."""

    path: Path

    @classmethod
    @contextlib.contextmanager
    def mirror(cls, path: Path, wait_seconds: float = -1) -> Iterator["Repository"]:
        """Lock a bare repository to write to. Create it, or mend what a killed git left."""
        try:
            lock = FileLock(path.with_suffix(".lock")).acquire(timeout=wait_seconds)
        except Timeout:
            raise GitError("the repository is still being fetched") from None
        with lock:
            left = ("*.lock", "packed-refs.new", "refs/**/*.lock", "objects/pack/tmp_*")
            for stale in [found for pattern in left for found in path.glob(pattern)]:
                stale.unlink()
            if not (path / "objects").is_dir():  # the last thing that `git init` makes
                remove_folder(path)
                path.mkdir(parents=True)
                cls(path).run("init", "--quiet", "--bare")
            yield cls(path)

    def run(
        self, *arguments: str, seconds: float = _LONGEST_SECONDS, env: Mapping[str, str] = {}
    ) -> str:
        """Run a command that needs no network."""
        output = self._output(*arguments, seconds=seconds, env=env)
        return output.decode(errors="replace").rstrip("\n")

    def lines(self, *arguments: str) -> list[str]:
        # Not splitlines: a subject may hold a form feed or U+2028.
        return [line for line in self.run(*arguments).split("\n") if line]

    def has_file(self, commit: str, path: str) -> bool:
        return bool(self.run("ls-tree", "--name-only", commit, "--", path))

    def read_file(self, commit: str, path: str) -> bytes:
        if int(self.run("cat-file", "-s", f"{commit}:{path}")) > _LARGEST_READ_BYTES:
            raise GitError(f"{path} is too large")
        return self._output("cat-file", "blob", f"{commit}:{path}")

    def merge_base(self, one: str, other: str) -> str | None:
        try:
            return self.run("merge-base", one, other)
        except GitError:
            return None

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.merge_base(commit, of) == commit

    def parents(self, commit: str) -> list[str]:
        return self.run("rev-list", "--parents", "-1", commit).split()[1:]

    def _output(
        self, *arguments: str, seconds: float = _LONGEST_SECONDS, env: Mapping[str, str] = {}
    ) -> bytes:
        try:
            done = subprocess.run(
                self._command(*arguments),
                env=_environment() | dict(env),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} gave no answer in {seconds:g} s") from None
        except FileNotFoundError:
            raise GitError("git is not installed") from None
        if done.returncode:
            raise _failure(arguments[0], done.stderr.decode(errors="replace"))
        return done.stdout

    def fetch(
        self, remote: str, *refspecs: str, prune: bool = False, stop: threading.Event | None = None
    ) -> None:
        """Fetch in a process that ends when it stalls, when `stop` is set or the caller dies."""
        # Only a fetch that keeps its pack reports progress, and tidying up reports none.
        options = ["-c", "fetch.unpackLimit=1", "fetch", "--progress", "--no-auto-gc", "--no-tags"]
        command = self._command(*options, *["--prune"] * prune, "--", remote, *refspecs)
        try:
            status, log = run_to_end(
                command,
                env=_environment(),
                cwd=None,
                seconds=_LONGEST_SECONDS,
                stop=stop or threading.Event(),
                stall_seconds=stall_seconds(),
            )
        except Stalled as stall:
            raise GitStalled(f"git fetch from {without_credentials(remote)} {stall}") from None
        if status is None:
            raise GitStalled(f"git fetch did not finish in {_LONGEST_SECONDS:g} s")
        if status:
            errors = [line for line in log.splitlines() if not _NOT_AN_ERROR.match(line)]
            raise _failure("fetch", "\n".join(errors) or describe_exit(status))
        with contextlib.suppress(GitError):  # the fetch is good without it
            self.run("gc", "--auto", "--quiet")

    @property
    def objects(self) -> Path:
        return Path(self.run("rev-parse", "--path-format=absolute", "--git-path", "objects"))

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        try:
            return self.run("rev-parse", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
        except GitError:
            return None

    def check_out(self, commit: str, folder: Path) -> None:
        """Check a commit out into a work tree that borrows these objects and has no remote."""
        folder.mkdir(parents=True, exist_ok=True)
        clone = Repository(folder)
        clone.run("init", "--quiet")
        (folder / ".git/objects/info/alternates").write_text(f"{self.objects}\n")
        clone.run("checkout", "--quiet", "--detach", commit)

    def _command(self, *arguments: str) -> list[str]:
        return ["git", "-c", "gc.autoDetach=false", "-C", str(self.path), *arguments]


def is_full_sha(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text))


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def _failure(subcommand: str, message: str) -> GitError:
    return GitError(
        f"git {subcommand} failed: {without_credentials(' '.join(message.split()))[:500]}"
    )

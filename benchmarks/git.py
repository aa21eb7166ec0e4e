"""The git commands that server, worker and `compare` share."""

import os
import re
import subprocess
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes.process_tree import describe_exit, run_to_end

_NETWORK_SECONDS = 1800
# Set inside git hooks, where they would send every command to the hook's repository.
_REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}


class GitError(Exception):
    pass


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


@dataclass(frozen=True)
class Repository:
    """A Repository runs git commands in one folder."""

    path: Path

    @classmethod
    def mirror(cls, path: Path) -> "Repository":
        """Open a bare repository to fetch into, creating it if need be. The caller holds a lock."""
        if not (path / "HEAD").exists():
            path.mkdir(parents=True, exist_ok=True)
            cls(path).run("init", "--quiet", "--bare")
        return cls(path)

    def run(
        self, *arguments: str, seconds: float = _NETWORK_SECONDS, env: Mapping[str, str] = {}
    ) -> str:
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
        return done.stdout.decode(errors="replace").rstrip("\n")

    def fetch(self, remote: str, refspec: str, stop: threading.Event) -> None:
        """Fetch in a process that ends when `stop` is set or the caller dies."""
        command = self._command("fetch", "--quiet", "--no-tags", "--", remote, refspec)
        status, message = run_to_end(
            command, env=_environment(), cwd=None, seconds=_NETWORK_SECONDS, stop=stop
        )
        if status is None:
            raise GitError(f"git fetch gave no answer in {_NETWORK_SECONDS:g} s")
        if status:
            raise _failure("fetch", message or describe_exit(status))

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


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def _failure(subcommand: str, message: str) -> GitError:
    return GitError(
        f"git {subcommand} failed: {without_credentials(' '.join(message.split()))[:500]}"
    )

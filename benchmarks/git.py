"""The git commands that server, worker and `compare` share."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_NETWORK_SECONDS = 1800
# Set inside git hooks, where they would send every command to the hook's repository.
_REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}


class GitError(Exception):
    pass


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


@dataclass(frozen=True)
class Repository:
    path: Path

    @classmethod
    def mirror(cls, path: Path) -> "Repository":
        """A bare repository to fetch into. The caller holds a lock."""
        if not (path / "HEAD").exists():
            path.mkdir(parents=True, exist_ok=True)
            cls(path).run("init", "--quiet", "--bare")
        return cls(path)

    def run(
        self, *arguments: str, seconds: float = _NETWORK_SECONDS, env: Mapping[str, str] = {}
    ) -> str:
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        try:
            done = subprocess.run(
                ["git", "-c", "gc.autoDetach=false", "-C", str(self.path), *arguments],
                env=inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"} | dict(env),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} gave no answer in {seconds:g} s") from None
        except FileNotFoundError:
            raise GitError("git is not installed") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())[:500]
            raise GitError(without_credentials(f"git {arguments[0]} failed: {said}"))
        return done.stdout.decode(errors="replace").rstrip("\n")

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        try:
            return self.run("rev-parse", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
        except GitError:
            return None

    def check_out(self, commit: str, folder: Path) -> None:
        """A work tree that borrows this repository's objects and knows no remote."""
        folder.mkdir(parents=True, exist_ok=True)
        objects = self.run("rev-parse", "--path-format=absolute", "--git-path", "objects")
        clone = Repository(folder)
        clone.run("init", "--quiet")
        (folder / ".git/objects/info/alternates").write_text(objects + "\n")
        clone.run("checkout", "--quiet", "--detach", commit)

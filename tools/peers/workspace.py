"""The code that all methods compare: base, and a head for each change."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.git import Repository
from tools.peers.trials import CHANGES

BASE = "base"
_AUTHOR = ["-c", "user.name=Paceline", "-c", "user.email=tools@paceline.invalid"]


@dataclass(frozen=True)
class Workspace:
    """Each is a folder named as the change. For asv, `repository` has the tags base and head."""

    folder: Path
    case: dict[str, Any]

    @property
    def repository(self) -> Path:
        return self.folder / "repository"

    def create(self) -> None:
        source = Path(__file__).with_name("subject.py").read_text()
        source = source.replace("CASE: dict[str, Any] = {}", f"CASE = {self.case}")
        planted = {name: (change.kind, change.size) for name, change in CHANGES.items()}
        for name, change in ({BASE: ("none", 0.0)} | planted).items():
            (self.folder / name).mkdir(parents=True, exist_ok=True)
            changed = source.replace('CHANGE = ("none", 0.0)', f"CHANGE = {change}")
            (self.folder / name / "subject.py").write_text(changed)
        shutil.rmtree(self.repository, ignore_errors=True)
        self.repository.mkdir()
        git = Repository(self.repository).run
        git("init", "--initial-branch=main")
        for tag, changes in ((BASE, {}), ("head", planted)):
            (self.repository / "subject.py").write_text(f"{source}\nPLANTED = {changes}\n")
            git("add", ".")
            git(*_AUTHOR, "commit", "--no-gpg-sign", "--message", tag)
            git("tag", tag)

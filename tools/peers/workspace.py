"""The two commits that all methods compare."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.git import Repository
from tools.peers.trials import TRUTH

SIDES = ("base", "head")
_AUTHOR = ["-c", "user.name=Paceline", "-c", "user.email=tools@paceline.invalid"]


@dataclass(frozen=True)
class Workspace:
    """Each side is a tag in `repository`, and a folder of the same name."""

    folder: Path

    @property
    def repository(self) -> Path:
        return self.folder / "repository"

    def create(self) -> None:
        if (self.repository / ".git" / "refs" / "tags" / "head-side").exists():
            return
        shutil.rmtree(self.repository, ignore_errors=True)
        self.repository.mkdir(parents=True)
        git = Repository(self.repository).run
        git("init", "--initial-branch=main")
        base = Path(__file__).with_name("subject.py").read_text()
        head = base.replace('"planted": 0.0', f'"planted": {TRUTH["planted"]}')
        for side, source in zip(SIDES, (base, head), strict=True):
            for folder in (self.repository, self.folder / side):
                folder.mkdir(exist_ok=True)
                (folder / "subject.py").write_text(source)
            git("add", ".")
            git(*_AUTHOR, "commit", "--no-gpg-sign", "--message", side)
            git("tag", f"{side}-side")

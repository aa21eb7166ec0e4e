"""Writes the sample framework's git history."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.git import Repository

_SAMPLE = Path(__file__).with_name("sample")
_AUTHOR = ["-c", "user.name=Paceline demo", "-c", "user.email=demo@paceline.invalid"]
_OWN_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


@dataclass(frozen=True)
class _Change:
    title: str
    file: str
    old: str
    new: str


_MAIN = [
    _Change(
        "Update parameters in place",
        "ember/optim.py",
        """\
            velocity.copy_(self.momentum * velocity + parameter.grad)
            parameter.copy_(parameter - self.lr * velocity)
""",
        """\
            velocity.mul_(self.momentum).add_(parameter.grad)
            parameter.add_(velocity, alpha=-self.lr)
""",
    ),
    _Change("Release 0.2.0", "ember/__init__.py", '"0.1.0"', '"0.2.0"'),
    _Change("Reword the introduction", "docs/index.rst", "A very small", "Ember is a very small"),
]
_PULL_REQUESTS = {
    "check-updates": _Change(
        "Check every update for overflow",
        "ember/optim.py",
        "            parameter.add_(velocity, alpha=-self.lr)\n",
        """\
            parameter.add_(velocity, alpha=-self.lr)
            for tensor in (parameter.grad, velocity, parameter):
                if not torch.isfinite(tensor).all():
                    raise OverflowError("the update overflowed")
""",
    ),
    "rename-optim": _Change(
        "Rename optim to optimizers", "ember/__init__.py", "import optim", "import optimizers"
    ),
    "document-adamw": _Change(
        "Document AdamW's step",
        "ember/adamw.py",
        "        self.steps = self.steps + 1\n",
        '        """Decay the weights, and then update them."""\n        self.steps += 1\n',
    ),
}


def create_sample(home: Path) -> Path:
    """Create the sample repository unless it exists, and return the path of its TOML file."""
    if not (home / "ember").exists():
        staging = home / "ember.staging"
        shutil.rmtree(staging, ignore_errors=True)
        _write_history(staging)
        staging.rename(home / "ember")
    if not (config := home / "ember.toml").exists():
        shutil.copyfile(_SAMPLE / "project.toml", config)
    return config


def _write_history(folder: Path) -> None:
    for part in ("ember", "docs"):
        (folder / part).mkdir(parents=True)

    def git(*arguments: str) -> None:
        Repository(folder).run(*_AUTHOR, *arguments, env=_OWN_SETTINGS)

    def commit(change: _Change, trailer: str = "") -> None:
        path = folder / change.file
        path.write_text(path.read_text().replace(change.old, change.new))
        git("commit", "--all", "--message", f"{change.title}\n\n{trailer}")

    git("init", "--initial-branch=main")
    for source in _SAMPLE.glob("*.py.txt"):
        shutil.copyfile(source, folder / "ember" / source.stem)
    for source in _SAMPLE.glob("docs/*.txt"):
        shutil.copyfile(source, folder / "docs" / source.stem)
    git("add", ".")
    git("commit", "--message", "Add Ember, a small framework on torch")
    for change in _MAIN:
        commit(change)
    for number, (branch, change) in enumerate(_PULL_REQUESTS.items(), start=1):
        git("switch", "--create", branch, "main")
        commit(change, "Label: automerge")
        git("update-ref", f"refs/pull/{number}/head", branch)
    git("switch", "main")

"""Works out what the user means by a side: an interpreter, a folder, a wheel or a revision."""

import contextlib
import os
import shutil
import tempfile
import threading
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import Interpreter, InterpreterError, inspect_interpreter
from benchmarks.building.mirrors import fetch_submodule
from benchmarks.building.submodules import Submodules
from benchmarks.building.wheels import BadWheel, install_wheels
from benchmarks.child.frameworks.registry import FRAMEWORKS
from benchmarks.config.schema import Config, Framework, Subject
from benchmarks.errors import UsageError
from benchmarks.git import GitError, Repository
from benchmarks.home import build_cache_bytes, home
from benchmarks.measuring.side import SideSpec
from benchmarks.processes.process_group import Isolation, MachineFault
from benchmarks.reach import changes
from benchmarks.records.evidence import Failure, Side
from benchmarks.records.reach import ChangedFile

_USUAL_IMPORT_PATHS = (".", "src", "python")
_NOT_THE_SUBJECT = {
    "benchmarks", "conftest", "docs", "examples", "manage", "scripts", "setup", "test", "tests",
    "tools",
}  # fmt: skip


@dataclass
class Sides:
    specs: list[SideSpec] = field(default_factory=list)
    failed_builds: list[Failure] = field(default_factory=list)
    changed: list[ChangedFile] | None = None  # None if the sides have no source to compare


@dataclass(frozen=True)
class _Place:
    interpreter: Interpreter
    folder: Path | None = None
    build: Path | None = None  # the top of the tree that holds it
    commit: str = ""


def open_sides(
    named: dict[Side, str],
    config: Config | None,
    module: str | None,
    isolation: Isolation,
    held: contextlib.ExitStack,
    repository: Repository,
) -> Sides:
    """Resolve the named sides, keeping builds in `held`. Without a config, guess the module."""
    sides, places = Sides(), {}
    subject = config.subject if config else Subject()
    try:
        for side, text in named.items():
            try:
                places[side] = _open(side, text, config, isolation, held, repository)
            except BuildFailed as failed:
                sides.failed_builds.append(failed.blaming(side))
        if config and config.reference and Side.REFERENCE not in named:
            places[Side.REFERENCE] = _Place(inspect_interpreter(config.reference.python))
    except (InterpreterError, GitError, MachineFault) as error:
        raise UsageError(str(error)) from None
    compared = [place for side, place in places.items() if side is not Side.REFERENCE]
    for side, place in places.items():
        if side is Side.REFERENCE and not (config and place.folder):
            framework = (config and config.reference) or _guess([place], None, prefer="torch")
        elif config:
            framework = subject.model_copy(update={"module": module or subject.module})
        else:
            framework = _guess(compared, module, prefer="oneflow")
        folder = place.folder and _import_folder(place.folder, framework.import_name)
        sides.specs.append(
            SideSpec(side, framework, place.interpreter.path, folder, build=place.build)
        )
    if len(compared) == 2:
        base, head = places[Side.BASE], places[Side.HEAD]
        rules = config.operator_files if config else {}
        if base.commit and head.commit:
            sides.changed = changes.between_commits(repository, base.commit, head.commit, rules)
        elif base.build and head.build:
            sides.changed = changes.between_folders(base.build, head.build, rules)
    return sides


def _open(
    side: Side,
    text: str,
    config: Config | None,
    isolation: Isolation,
    held: contextlib.ExitStack,
    repository: Repository,
) -> _Place:
    path, subject = Path(text).expanduser(), config.subject if config else Subject()
    if path.suffix.lower() == ".whl":
        return _open_wheel(side, path, inspect_interpreter(subject.python), held)
    if text and os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on an overlong name.
        if (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists():
            return _Place(inspect_interpreter(str(path / "bin" / "python")))
        folder = path.resolve()
        if (folder / "__init__.py").exists() and not (folder / ".git").exists():
            raise UsageError(f"--{side}: {text} is a package; give its parent, {folder.parent}")
        top = folder.parent if folder.name in _USUAL_IMPORT_PATHS else folder
        return _Place(inspect_interpreter(subject.python), folder, top)
    if commit := repository.resolve(text):
        interpreter = inspect_interpreter(subject.python)
        cache = BuildCache(home() / "builds", build_cache_bytes())
        stop, submodules = threading.Event(), None
        if not config or config.checks_out_submodules:
            origin = config.repository if config else _origin(repository)
            submodules = Submodules(origin, partial(fetch_submodule, stop=stop))
        builder = Builder(
            repository, subject, interpreter, cache, stop, None, isolation, submodules
        )
        try:
            # Whatever the user compares may be a stranger's, so no worker reuses these builds.
            folder = held.enter_context(builder.use(commit, "compare"))
            return _Place(interpreter, folder, builder.top_of(folder), commit)
        except BuildNotReady as waiting:
            raise UsageError(f"--{side}: the build is not ready yet. {waiting}") from None
    if text and shutil.which(path):
        return _Place(inspect_interpreter(text))
    raise UsageError(
        f"--{side}: {text!r} is not a Python interpreter, a folder, a wheel, "
        f"or a revision of a git repository at {Path.cwd()}"
    )


def _open_wheel(
    side: Side, wheel: Path, interpreter: Interpreter, held: contextlib.ExitStack
) -> _Place:
    folder = Path(held.enter_context(tempfile.TemporaryDirectory())).resolve()
    try:
        install_wheels(wheel, folder, interpreter.version)
    except BadWheel as problem:
        raise UsageError(f"--{side}: {problem}") from None
    except OSError as error:
        raise UsageError(f"--{side}: {wheel} cannot be read: {error.strerror}") from None
    return _Place(interpreter, folder, folder)


def _origin(repository: Repository) -> str:
    return repository.run("config", "--default", str(repository.path), "remote.origin.url")


def _guess(places: list[_Place], module: str | None, prefer: str) -> Framework:
    installed = [
        name
        for name in dict.fromkeys((prefer, *FRAMEWORKS))
        if all(name in place.interpreter.frameworks for place in places)
    ]
    folders = [place.folder for place in places if place.folder]
    if module is None and folders:
        module = _only_module(folders)
    module = module or next(iter(installed), None)
    if module in FRAMEWORKS:
        return Framework.model_validate({"framework": module})
    if not installed and not module:
        paths = " and ".join(dict.fromkeys(place.interpreter.path for place in places))
        raise UsageError(
            f"found neither {' nor '.join(FRAMEWORKS)} in {paths}; give interpreters that have "
            "the same one, or install Paceline's `worker` extra"
        )
    if not all(part.isidentifier() for part in str(module).split(".")):
        raise UsageError(f"--module: {module!r} is not a name that Python can import")
    return Framework(
        framework="torch" if "torch" in installed or not installed else installed[0], module=module
    )


def _only_module(folders: list[Path]) -> str:
    for pattern in ("*/__init__.py", "*.py"):
        found = [_modules_in(folder, pattern) for folder in folders]
        names = set.intersection(*found) or set.union(*found)
        if len(known := names & set(FRAMEWORKS)) == 1 or len(names) == 1:
            return (known or names).pop()
        if names:
            raise UsageError(f"found {', '.join(sorted(names))}; choose one with --module")
    raise UsageError(f"{folders[0]} holds no Python package to measure")


def _modules_in(folder: Path, pattern: str) -> set[str]:
    files = [file for inner in _USUAL_IMPORT_PATHS for file in (folder / inner).glob(pattern)]
    names = {file.parent.name if file.stem == "__init__" else file.stem for file in files}
    return {name for name in names - _NOT_THE_SUBJECT if name.isidentifier()}


def _import_folder(folder: Path, module: str) -> Path:
    top = module.partition(".")[0]
    for inner in _USUAL_IMPORT_PATHS:
        if any((folder / inner / name).exists() for name in (f"{top}/__init__.py", f"{top}.py")):
            return folder / inner
    return folder

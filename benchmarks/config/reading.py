"""Reads a project's TOML. Every error names the key and how to fix it."""

import ast
import difflib
import json
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, get_args

from pydantic import ValidationError

from benchmarks.config.catalogue import CATALOGUE
from benchmarks.config.fields import Section
from benchmarks.config.plans import known_cases, list_cases
from benchmarks.config.schema import (
    BUILT_IN_SUITES,
    EDITED,
    KEYS_BY_KIND,
    Config,
    Rules,
    Suite,
    SuiteSettings,
)
from benchmarks.errors import UsageError
from benchmarks.metrics.registry import METRICS

_LARGEST_FILE = 1024 * 1024
_EXAMPLES = {
    "github.repository": '"OWNER/REPO"',
    "name": '"oneflow"',
    "repository": '"https://github.com/OWNER/REPO.git"',
}


class ConfigError(UsageError):
    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(self.problems))


@dataclass(frozen=True)
class ProjectFile:
    """A valid configuration, with the text of the suite files that it names."""

    text: str
    config: Config
    files: dict[str, str]


def read_project_file(path: Path) -> ProjectFile:
    """Read a project's TOML. Suite files and a local repository are relative to it."""
    try:
        project = parse_project(_read_text(path), lambda name: _read_text(path.parent / name))
    except ConfigError as error:
        raise ConfigError(f"{path}: {problem}" for problem in error.problems) from None
    repository = project.config.repository
    if ":" not in repository:
        local = (path.parent / Path(repository).expanduser()).resolve()
        config = project.config.model_copy(update={"repository": str(local)})
        return ProjectFile(project.text, config, project.files)
    return project


def parse_project(text: str, read_suite_file: Callable[[str], str]) -> ProjectFile:
    return ProjectFile(text, *validate(parse_toml(text), read_suite_file))


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError([f"not valid TOML: {error}{_typing_hint(text)}"]) from None


def validate(
    tables: dict[str, Any], read_suite_file: Callable[[str], str]
) -> tuple[Config, dict[str, str]]:
    """The configuration in these tables, and the text of the suite files that it names."""
    try:
        config = Config.model_validate(tables)
    except ValidationError as error:
        raise ConfigError(dict.fromkeys(map(_explain, error.errors()))) from None
    problems = [*_suite_problems(config), *_case_problems(config)]
    files = {}
    for name, suite in config.suites.items():
        if suite.file:
            try:
                files[suite.file] = read_suite_file(suite.file)
                _check_suite_source(files[suite.file])
            except ConfigError as error:
                problems.append(f"suites.{name}.file: {suite.file}: {error}")
    if problems := problems or list(_metric_problems(config, files)):
        raise ConfigError(problems)
    return config, files


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return read_text(file)
    except OSError as error:
        raise ConfigError([f"cannot be read: {error.strerror}; check the path"]) from None


def read_text(file: IO[bytes]) -> str:
    if len(data := file.read(_LARGEST_FILE + 1)) > _LARGEST_FILE:
        raise ConfigError(["is larger than 1 MiB; check the path"])
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError([f"line {line} is not UTF-8; save the file as UTF-8"]) from None
    if "\0" in text:
        raise ConfigError(["holds NUL bytes; save the file as UTF-8"])
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _typing_hint(text: str) -> str:
    if any(quote in text for quote in "“”‘’"):
        return "; replace curly quotes with straight ones"
    if "\N{NO-BREAK SPACE}" in text:
        return "; replace no-break spaces with plain ones"
    return ""


def _explain(error: Any) -> str:
    place = [part for part in error["loc"] if part != "[key]"]
    if place[:1] == ["suites"] and place[2:3] == ["cases"] and len(place) > 4:
        return f"{_key(place[:5])}: use text, a number, true, false or a list of whole numbers"
    key = _key(place)
    match error["type"]:
        case "missing":
            return f"{key}: missing; add a line such as {key} = {_EXAMPLES.get(key, '...')}"
        case "extra_forbidden":
            section = _section_of(place[0]) if len(place) > 1 else Config
            if place[-1] in Config.model_fields and place[-1] not in section.model_fields:
                return f"{key}: belongs to the project; move it above the first [table]"
            return f"{key}: unknown key; {suggest(place[-1], section.model_fields)}"
        case "value_error":
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
        case "model_type" | "dict_type":
            inner = ".NAME" if place in (["suites"], ["pools"], ["cases"], ["references"]) else ""
            return f"{key}: should be a table; write [{key}{inner}] on a line of its own"
    wanted = error["msg"].removeprefix("Input ").removeprefix("List ")
    if error["type"] == "too_short":
        return f"{key}: it is empty; name at least one, or remove the key"
    return f"{key}: {wanted}, not {error['input']!r:.80}"


def _section_of(table: str) -> type[Section]:
    """The class of a top-level table, which may be optional or hold one table for each name."""
    annotation = Config.model_fields[table].annotation
    kinds = (annotation, *get_args(annotation))
    return next(kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section))


def _key(place: list[str | int]) -> str:
    def spell(part: str | int) -> str:
        if isinstance(part, int):
            return f"[{part}]"
        return f".{part}" if part.replace("-", "_").isidentifier() else f'."{part}"'

    return "".join(map(spell, place)).removeprefix(".")


def suggest(word: str, known: Iterable[str], most: int = 1) -> str:
    choices = list(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=most):
        return f"did you mean {' or '.join(map(repr, close))}?"
    return f"use one of {', '.join(choices)}"


def _suite_problems(config: Config) -> Iterator[str]:
    for name, suite in config.suites.items():
        for pool in sorted({*(suite.pools or [])} - {*config.pools}):
            yield f"suites.{name}.pools: there is no pool {pool!r}; {suggest(pool, config.pools)}"
        if name.removesuffix(EDITED) not in BUILT_IN_SUITES and not suite.model and not suite.file:
            yield (
                f"suites.{name}: not a built-in suite ({suggest(name, BUILT_IN_SUITES)}); "
                "a suite of your own needs `model` or `file`"
            )
            continue
        allowed = KEYS_BY_KIND[suite.kind(name)]
        for key in sorted(suite.model_fields_set - allowed - set(SuiteSettings.model_fields)):
            yield (
                f"suites.{name}.{key}: means nothing to this suite; "
                f"remove it (it takes {', '.join(sorted(allowed))})"
            )
        yield from _name_problems(name, suite, config)
        for case_id, count in Counter(case for case, _ in list_cases(name, suite, "full")).items():
            if count > 1:
                yield f"suites.{name}.cases: two cases would be called {case_id!r}; change one"


def _name_problems(name: str, suite: Suite, config: Config) -> Iterator[str]:
    if entry := CATALOGUE.get(suite.kind(name)):
        cases = entry.cases("full")
        for case in (case for case in suite.select or [] if case not in cases):
            yield f"suites.{name}.select: there is no case {case!r}; {suggest(case, cases, 3)}"
    if suite.model and not suite.model.startswith("models.") and not config.subject.vision:
        # The server has no vision package, and a newer one may have more models than this list.
        known = Path(__file__).with_name("model_names.txt").read_text().split()
        if suite.model not in known and difflib.get_close_matches(suite.model.lower(), known):
            yield (
                f"suites.{name}.model: torchvision and flowvision have no {suite.model!r}; "
                f"{suggest(suite.model, known, 3)} If yours has it, write 'models.{suite.model}'"
            )


def _metric_problems(config: Config, files: dict[str, str]) -> Iterator[str]:
    recorded = {name: _recorded_by(name, suite, files) for name, suite in config.suites.items()}
    levels: list[tuple[list[str | int], Rules, Iterable[str]]] = [([], config, recorded)]
    levels += [(["suites", name], suite, [name]) for name, suite in config.suites.items()]
    levels += [(["cases", i], case, [i.partition("/")[0]]) for i, case in config.cases.items()]
    for place, rules, suites in [] if config.uploads_only or config.suites_file else levels:
        known = [metric for suite in suites for metric in recorded.get(suite, [None])]
        for metric in (each for each in rules.metric_threshold_percent if each not in known):
            key = _key([*place, "metric_threshold_percent", metric])
            if metric in ("time", "memory"):
                yield f"{key}: use {'memory_' * (metric == 'memory')}threshold_percent"
            elif None not in known and metric not in METRICS:
                advice = (
                    suggest(metric, dict.fromkeys(map(str, known)), 3) if known else "remove it"
                )
                yield f"{key}: no suite here records that metric; {advice}"


def _recorded_by(name: str, suite: Suite, files: dict[str, str]) -> list[str | None]:
    """The names of a suite's metrics, with None for one that only running it would tell."""
    if entry := CATALOGUE.get(suite.kind(name)):
        return list(entry.thresholds)
    names = [
        [*node.args, *(each.value for each in node.keywords if each.arg == "name"), None][0]
        for node in ast.walk(ast.parse(files.get(suite.file or "", "")))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "record"
    ]
    return [str(each.value) if isinstance(each, ast.Constant) else None for each in names]


def _case_problems(config: Config) -> Iterator[str]:
    # An upload may bring any case, so only what looks meant for a suite is checked.
    own = [
        case
        for case in config.cases
        if not config.uploads_only
        and difflib.get_close_matches(case.partition("/")[0], config.suites, cutoff=0.8)
    ]
    named = [(["cases", case], known_cases(config)) for case in own]
    for name, pool in config.pools.items():
        named += [
            (["pools", name, "floors", case], known_cases(config, [pool])) for case in pool.floors
        ]
        if pool.floors and not config.reference:
            yield f"pools.{name}.floors: a floor needs a reference; add a [reference] table"
    for place, known in [] if config.suites_file else named:  # its cases come and go
        if place[-1] not in known:
            yield f"{_key([*place])}: no such case; {suggest(place[-1], dict.fromkeys(known))}"


def _check_suite_source(source: str) -> None:
    """Check that a suite file defines `setup`. It is parsed, as the server never runs it."""
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise ConfigError([f"line {error.lineno} is not valid Python: {error.msg}"]) from None
    if not any(isinstance(node, ast.FunctionDef) and node.name == "setup" for node in tree.body):
        raise ConfigError(["has no `def setup(case, context):`; add one that returns the step"])

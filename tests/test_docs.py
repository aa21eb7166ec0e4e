"""Runs the examples in the docs, and checks that the commands, links and names in them exist."""

import argparse
import doctest
import importlib
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from benchmarks.config.reading import parse_project
from paceline.cli import COMMANDS
from tests.support import ROOT, STAND_IN_SUITE

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
DJANGO_COMMANDS = {"changepassword", "check", "createsuperuser", "migrate", "shell"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def commands(page):
    """The lines of shell blocks, and all that is set as code in a sentence."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [*lines, *re.findall(r"`([^`]+)`", prose(page))]


def flags_of(parser):
    flags = set()
    for action in parser._actions:
        flags.update(action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            flags.update(*map(flags_of, action.choices.values()))
    return flags


def shell(script, folder):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
    env = os.environ | {"PACELINE_HOME": str(folder / "home"), "PATH": path}
    env.pop("DJANGO_SETTINGS_MODULE", None)
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=env, text=True)


@each_page
def test_commands_and_their_flags_exist(page):
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    for line in commands(page):
        assert set(re.findall(r"^make ([a-z-]+)", line)) <= targets, line
        for module in re.findall(r"-m ((?:tools|benchmarks)[\w.]*)", line):
            assert importlib.util.find_spec(module), line
        for name, rest in re.findall(r"(?:^|bin/|= ?\S+ )paceline ([a-z]+)([^#|;&]*)", line):
            if name in DJANGO_COMMANDS:
                continue
            module = "benchmarks.gpu_check.command" if "--gpu" in rest else COMMANDS[name][0]
            importlib.import_module(module).add_arguments(parser := argparse.ArgumentParser())
            assert set(re.findall(r"--[a-z-]+", rest)) <= flags_of(parser) | {"--gpu"}, line


@each_page
def test_links_and_paths_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(file), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ], target
    source = r"`((?:benchmarks|dashboard|deploy|paceline|tests|tools|workers)/[\w/.-]*(?:\.\w+|/))`"
    assert [path for path in re.findall(source, prose(page)) if not (ROOT / path).exists()] == []


def test_every_toml_example_is_a_valid_project():
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert len(examples) > 3
    for text in [*examples, (ROOT / "docs/oneflow.toml").read_text()]:
        given = tomllib.loads(text)
        top = "".join(f'{key} = "example"\n' for key in ("name", "repository") if key not in given)
        parse_project(top + text, lambda _: STAND_IN_SUITE)


def test_the_worked_verdict_prints_what_the_page_shows():
    page = ROOT / "docs/worked-verdict.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted > 10 and not result.failed


def test_console_examples_print_what_they_show(tmp_path):
    sessions = [text for page in PAGES for text in blocks(page, "console")]
    assert sessions
    for command, _, shown in (text.partition("\n") for text in sessions):
        assert shell(command.removeprefix("$ "), tmp_path) == shown


def test_the_example_of_judge_gives_the_output_shown(tmp_path):
    given, shown = blocks(ROOT / "docs/verdicts.md", "json")
    (tmp_path / "input").write_text(given)
    printed = shell("paceline judge input", tmp_path)
    rounded = {"parse_float": lambda text: pytest.approx(float(text), abs=1e-3, rel=1e-3)}
    assert json.loads(printed) == json.loads(shown, **rounded)


@pytest.mark.slow
def test_the_readmes_project_is_created(tmp_path):
    [script] = [text for text in blocks(ROOT / "README.md", "sh") if "project apply" in text]
    lines = [line for line in script.splitlines() if shlex.split(line)[:2] != ["paceline", "serve"]]
    script = "\n".join(line for line in lines if "pip install" not in line)
    assert "Project ember created" in shell(script, tmp_path)

"""The deployment files and the settings table, as far as they can be checked without running."""

import re

import pytest
import yaml

from paceline.cli import COMMANDS
from tests.support import ROOT

SOURCES = [
    path
    for name in ("benchmarks", "dashboard", "paceline", "workers")
    for path in (ROOT / name).rglob("*.py")
]
FILES = [path for path in (ROOT / "deploy").rglob("*") if path.is_file() and path.name != ".env"]


def test_every_variable_is_in_the_manual():
    used = {
        name
        for path in SOURCES + FILES
        for name in re.findall(r"\bPACELINE_[A-Z_]*[A-Z]", path.read_text())
    }
    table = (ROOT / "docs/settings.md").read_text()
    given_to_commands = "".join(
        (ROOT / f"docs/{name}.md").read_text() for name in ("builds", "workers")
    )
    assert [
        name for name in sorted(used) if name not in table and name not in given_to_commands
    ] == []
    assert [
        name
        for name in re.findall(r"^\| `(PACELINE_[A-Z_]+)", table, re.M)
        if name not in used and "NOTIFY" not in name
    ] == []


@pytest.mark.parametrize(
    "unit", sorted((ROOT / "deploy/systemd").iterdir()), ids=lambda path: path.name
)
def test_a_unit_starts_a_command_that_exists(unit):
    command = re.search(r"^ExecStart=\S+/(.*)", unit.read_text(), re.M)[1].split()
    assert command[-1] in (COMMANDS if command[0] == "paceline" else ["dashboard.wsgi"])


def test_compose_has_no_default_password_and_publishes_only_on_loopback():
    text = (ROOT / "deploy/compose.yaml").read_text()
    services = yaml.safe_load(text)["services"]
    assert set(re.findall(r"\$\{\w+_PASSWORD(..)", text)) == {":?"}
    assert all(
        ":-127.0.0.1}" in port for each in services.values() for port in each.get("ports", [])
    )
    assert services["scheduler"]["volumes"] == services["web"]["volumes"]

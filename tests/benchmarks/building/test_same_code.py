import os

import pytest

from benchmarks.building.same_code import is_same_code
from tests.support import write_files

TREE = {
    "ember/__init__.py": '"""See https://example.org/docs/ and README.md for more."""',
    "setup.py": 'open("README.md")',
    "README.md": "Ember",
    "docs/index.rst": "Ember",
    "tests/test_ember.py": "import ember",
    "data/shapes.json": "[1]",
    "requirements.txt": "numpy==1",
}


@pytest.fixture
def same(tmp_path):
    def compare(change, both=None, suite=""):
        base = write_files(tmp_path / "base", TREE | (both or {}))
        head = write_files(tmp_path / "head", TREE | (both or {}))
        change(base, head) if callable(change) else write_files(head, change)
        return is_same_code(base, head, "ember", suite)

    return compare


@pytest.mark.parametrize(
    "name",
    [
        "README.md", "docs/index.rst", "docs/new/page.png", "tests/test_ember.py", "LICENSE",
        ".github/workflows/ci.yml", "ember/__pycache__/x.pyc", "ember-1.dist-info/RECORD",
    ],
)  # fmt: skip
def test_what_no_case_loads_makes_no_difference(same, name):
    assert same({name: "Other"})


@pytest.mark.parametrize(
    "name",
    [
        "ember/__init__.py", "ember/new.py", "ember/notes.md", "ember/tests/data.py", "setup.py",
        "data/shapes.json", "requirements.txt", "build.sh", "numpy/core.so",
        "ember-1.dist-info/entry_points.txt",
    ],
)  # fmt: skip
def test_code_data_dependencies_and_recipes_do(same, name):
    assert not same({name: "[2]"})


def test_a_removed_file_is_a_difference(same):
    assert not same(lambda _, head: (head / "data/shapes.json").unlink())


@pytest.mark.parametrize(
    "use",
    [
        'open(ROOT / "README.md")', 'ROOT.glob("*.md")', 'os.listdir(ROOT / "tests")',
        "from tests import models", 'f"{ROOT}/tests/{name}"', '"../tests/" + name',
        'f"{name}.md"', 'name + ".md"', "table: tests/test_ember.py",
    ],
)  # fmt: skip
@pytest.mark.parametrize("where", ["ember/io.py", "ember/paths.json", "suite"])
def test_a_document_or_test_that_is_named_may_be_loaded(same, use, where):
    both, suite = ({}, use) if where == "suite" else ({where: use}, "")
    assert not same({"README.md": "Other", "tests/test_ember.py": ""}, both, suite)


def test_a_link_makes_its_target_count(same):
    def link_and_change(base, head):
        for build in (base, head):
            (build / "ember/tables").symlink_to("../docs")
        (head / "docs/index.rst").write_text("Other")

    assert not same(link_and_change)


@pytest.mark.parametrize(("target", "expected"), [("one", True), ("two", False)])
def test_links_out_of_the_build_must_lead_to_one_place(same, tmp_path, target, expected):
    def link(base, head):
        (base / "vendor").symlink_to(tmp_path / "one")
        (head / "vendor").symlink_to(tmp_path / target)

    assert same(link) is expected


def test_a_pipe_is_not_read(same):
    assert not same(lambda *builds: [os.mkfifo(build / "ember/pipe") for build in builds])

import threading

import pytest

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import InterpreterError, inspect_interpreter
from benchmarks.config.schema import Subject
from benchmarks.git import Repository

COPY = 'cp kernel.txt "$PACELINE_OUTPUT"'


@pytest.fixture
def builds(repo, tmp_path):
    interpreter, tally = inspect_interpreter(None), tmp_path / "tally"

    class Builds:
        first = repo.commit("First", {"kernel.txt": "one"})

        def use(self, commit, scope=None, *, command=COPY, separate=False, **subject):
            recipe = Subject(build=command and f"echo >> {tally}\n{command}", **subject)
            cache = BuildCache(tmp_path / "cache", 10**9)
            builder = Builder(Repository(repo.path), recipe, interpreter, cache, threading.Event())
            return builder.use(commit, scope, separate=separate)

        def make(self, *args, **kwargs):
            with self.use(*args, **kwargs) as folder:
                return folder

        @property
        def count(self):
            return len(tally.read_text())

    return Builds()


def test_a_squashed_pull_requests_build_serves_as_the_next_base(builds, repo):
    head = repo.propose("refs/heads/change", "Change", {"kernel.txt": "two"})
    squashed = repo.commit("Change (#1)", {"kernel.txt": "two"})
    assert builds.make(head) == builds.make(squashed)
    assert builds.count == 1


def test_another_recipe_is_another_build(builds):
    assert builds.make(builds.first) != builds.make(builds.first, command=f"{COPY}; true")


def test_an_untrusted_build_serves_nobody_else(builds):
    folders = {builds.make(builds.first, scope) for scope in ("pull 1", "pull 2", None)}
    assert len(folders) == 3


def test_a_trusted_build_serves_everyone_but_a_calibration(builds):
    trusted = builds.make(builds.first)
    assert builds.make(builds.first, "pull 1") == trusted
    assert builds.make(builds.first, "calibration", separate=True) != trusted


def test_an_altered_build_is_made_again(builds):
    (builds.make(builds.first) / "kernel.txt").write_text("bad")
    assert (builds.make(builds.first) / "kernel.txt").read_text() == "one"


def test_without_a_command_the_tree_is_the_build(builds, repo):
    commit = repo.commit("Add", {"python/torch/__init__.py": ""})
    folder = builds.make(commit, command=None, import_path="python")
    assert list(folder.glob("torch/__pycache__/__init__.*.pyc"))
    assert not (folder.parent / ".git").exists()


def test_the_command_knows_its_commit_and_no_secret(builds, monkeypatch):
    monkeypatch.setenv("PACELINE_WORKER_TOKEN", "secret")
    command = 'env > "$PACELINE_OUTPUT/env"; git rev-parse HEAD > "$PACELINE_OUTPUT/head"'
    folder = builds.make(builds.first, command=command)
    assert f"PACELINE_COMMIT={builds.first}" in (folder / "env").read_text()
    assert "=secret" not in (folder / "env").read_text()
    assert (folder / "head").read_text().strip() == builds.first


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{COPY}; echo no compiler; exit 2", "exited with status 2"),
        ("echo no compiler; false; true", "exited with status 1"),
        ("echo no compiler", "left \\$PACELINE_OUTPUT empty"),
        ("echo no compiler; sleep 600", "did not build within"),
    ],
)
def test_a_failed_build_keeps_its_log_and_publishes_nothing(builds, tmp_path, command, message):
    minutes = 0.08 if "sleep" in command else 2
    with pytest.raises(BuildFailed, match=message) as failed:
        builds.make(builds.first, command=command, build_timeout_minutes=minutes)
    assert "no compiler" in failed.value.log
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} == {".lock"}


def test_status_75_means_not_ready(builds):
    with pytest.raises(BuildNotReady, match="CI is still running"):
        builds.make(builds.first, command="echo CI is still running; exit 75")


def kilobyte(output, scratch):
    (output / "file").write_bytes(bytes(1000))


def test_the_least_recently_used_build_is_evicted(tmp_path):
    cache = BuildCache(tmp_path, 2500)
    for key in "abac":
        with cache.use(key, kilobyte):
            threading.Event().wait(0.02)  # file times are coarse
    assert [key for key in "abc" if cache.has(key)] == ["a", "c"]


def test_a_build_in_use_is_never_evicted(tmp_path):
    cache = BuildCache(tmp_path, 1)
    with cache.use("a", kilobyte) as held:
        with cache.use("b", kilobyte):
            assert cache.has("a")
        assert (held / "file").exists()
        assert not cache.has("b")


def test_what_a_killed_builder_left_is_removed(tmp_path):
    (tmp_path / "dead.staging/files").mkdir(parents=True)
    with BuildCache(tmp_path, 10**6).use("a", kilobyte):
        assert not (tmp_path / "dead.staging").exists()


@pytest.mark.parametrize(
    ("name", "message"), [("/no/python", "not found"), ("true", "not a working")]
)
def test_a_bad_interpreter_is_named(name, message):
    with pytest.raises(InterpreterError, match=message):
        inspect_interpreter(name)

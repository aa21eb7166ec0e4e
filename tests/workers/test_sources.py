"""Submodules, wheels and segments, with real git."""

import threading
from dataclasses import replace
from functools import partial

import pytest

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.building.cache import BuildCache
from benchmarks.building.interpreter import inspect_interpreter
from benchmarks.building.mirrors import fetch_submodule
from benchmarks.building.submodules import Submodules, resolve_url
from benchmarks.config.schema import Framework, Subject
from benchmarks.git import Repository
from tests.support import GitRepo, zipped
from tests.workers.support import order_for
from workers.segment import name_segment


def link(repo, path, url, commit):
    repo.git("config", "--file=.gitmodules", f"submodule.{path}.path", path)
    repo.git("config", "--file=.gitmodules", f"submodule.{path}.url", url)
    (repo.path / path).mkdir(parents=True, exist_ok=True)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return repo.commit(f"Use {path}")


@pytest.fixture
def builder(repo, tmp_path):
    def make(subject=None, limited_to=None, also=(), **fields):
        stop = threading.Event()
        submodules = Submodules(
            str(repo.path), partial(fetch_submodule, stop=stop), limited_to, also
        )
        cache, python = BuildCache(tmp_path / "builds", 10**9), inspect_interpreter(None)
        return Builder(
            Repository(repo.path),
            subject or Subject(),
            python,
            cache,
            stop,
            submodules=submodules,
            **fields,
        )

    return make


@pytest.fixture
def kernels(tmp_path):
    inner, outer = GitRepo(tmp_path / "inner"), GitRepo(tmp_path / "kernels")
    outer.commit("First", {"add.py": "add"})
    return outer, link(outer, "deep", "../inner", inner.commit("First", {"mul.py": "mul"}))


@pytest.mark.parametrize(
    "build", [None, "git -C third/kernels log -1; cp -r third $PACELINE_OUTPUT"]
)
def test_nested_and_relative_submodules_are_checked_out_and_cached(repo, builder, kernels, build):
    first = link(repo, "third/kernels", "../kernels", kernels[1])
    with builder(Subject(build=build)).use(first, None) as folder:
        assert (folder / "third/kernels/deep/mul.py").read_text() == "mul"
    kernels[0].path.rename(kernels[0].path.with_name("gone"))
    with builder(Subject(build=build)).use(repo.commit("More", {"a": ""}), None) as folder:
        assert (folder / "third/kernels/add.py").exists()


def test_a_fork_may_move_a_submodule_and_not_point_it_elsewhere(repo, builder, kernels, tmp_path):
    base = link(repo, "kernels", "../kernels", kernels[1])
    moved = link(repo, "kernels", "../kernels", kernels[0].commit("More", {"sub.py": ""}))
    with builder(limited_to=base).use(moved, "fork") as folder:
        assert (folder / "kernels/sub.py").exists()
    other = link(repo, "other", "../private", GitRepo(tmp_path / "private").commit("Secret"))
    with (
        pytest.raises(BuildFailed, match="which base does not use"),
        builder(limited_to=base).use(other, "fork"),
    ):
        pass
    with builder(limited_to=base, also=[f"{tmp_path}/priv*"]).use(other, "fork") as folder:
        assert (folder / "other").is_dir()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("../kernels", "has no commit 1111111111"),
        ("ext::true", "not a git server"),
        ("-u", "not a git server"),
    ],
)
def test_a_bad_submodule_is_the_commits_fault(repo, builder, kernels, url, message):
    (repo.path / ".gitmodules").write_text("")
    head = link(repo, "kernels", url.replace("-u", " -u"), "1" * 40)
    with pytest.raises(BuildFailed, match=message), builder().use(head, None):
        pass


@pytest.mark.parametrize(
    ("origin", "resolved"),
    [
        ("https://me:key@git.invalid/acme/ember.git", "https://me:key@git.invalid/acme/kernels"),
        ("git@git.invalid:acme/ember.git/", "git@git.invalid:acme/kernels"),
        ("/srv/ember", "/srv/kernels"),
    ],
)
def test_a_relative_url_starts_from_the_repository(origin, resolved):
    assert resolve_url(origin, "../kernels") == resolved


def test_an_artifacts_wheel_is_installed_and_what_it_says_of_itself_is_checked(repo, builder):
    head, merge = repo.commit("First"), "a" * 40
    files = {
        "dist/ember-1-py3-none-any.whl": zipped(
            {"ember/__init__.py": "", "ember-1.data/platlib/ext.py": ""}
        ),
        "dist/ember-1-cp27-cp27m-linux_x86_64.whl": b"",
        "paceline-commit": f"{merge.upper()}\r\n",
    }
    fields = {"download": lambda _, file: file.write_bytes(zipped(files)), "artifacts": {head: 1}}
    with pytest.raises(BuildNotReady) as waiting, builder(**fields).use(head, None):
        pass
    assert (waiting.value.commit, waiting.value.found) == (head, merge)
    with builder(**fields, trial_merges={head: merge}).use(head, None) as folder:
        assert (folder / "ember/__init__.py").exists()
        assert (folder / "ext.py").exists()
    files = {"notes.txt": ""}
    with pytest.raises(BuildFailed, match="found no wheel"), builder(**fields).use(head, None):
        pass


@pytest.mark.parametrize(
    ("subject", "is_cut"),
    [(Subject(framework="oneflow"), False), (Subject(), False), (Subject(module="ember"), True)],
)
def test_a_references_upgrade_cuts_only_a_subject_that_loads_it(repo, builder, subject, is_cut):
    request = order_for(repo, repo.commit("First"), "", references=[Framework()])
    request.subject = subject

    def segment(version):
        made = builder(subject)
        packages = ("numpy-2.0.dist-info", f"torch-{version}.dist-info")
        made = replace(made, interpreter=replace(made.interpreter, packages=packages))
        return name_segment(request, made, version, "", []).key

    assert (segment("2.13") != segment("2.14")) == is_cut

import pytest

from benchmarks.config.catalogue import CATALOGUE
from benchmarks.git import Repository
from benchmarks.reach.changes import between_commits, between_folders, describe_python
from benchmarks.reach.matching import Seen, find_reach, suite_reaches
from benchmarks.reach.native import describe_native
from benchmarks.records.reach import Trace
from benchmarks.reports.reach import describe_reach
from tests.support import project_file, write_files

OLD = """\
class AdamW:
    @staticmethod
    def step(x):
        if x:
            y = f(
                1,
            )
        return x

def other():
    pass
"""
CONFIG = project_file().config


@pytest.mark.parametrize(
    ("old", "new", "functions"),
    [
        ("1,", "2,", {"AdamW.step": [(3, 5)]}),
        ("if x:", "if not x:", {"AdamW.step": [(2, 2)]}),
        ("(x):", "(x, z=0):", {"AdamW.step": []}),
        ("        return x\n", "", {"AdamW.step": []}),
        ("        return", "        # Why.\n        return", {"AdamW.step": []}),
        ("class", "import time\nclass", {}),
        ("\ndef other():\n    pass\n", "", {}),
    ],
)
def test_a_change_is_placed_in_its_statement(old, new, functions):
    file = describe_python("a.py", OLD.encode(), OLD.replace(old, new).encode())
    assert file.functions == functions


def test_other_line_endings_change_nothing():
    assert not describe_python("a.py", OLD.encode(), OLD.replace("\n", "\r\n").encode()).functions


def test_commits_and_folders_give_the_same_source_files(repo, tmp_path):
    before = {"pkg/a.py": OLD, "pkg/same.py": OLD}
    names = ["pkg/a.py", "pkg/broken.py", "src/k.cu", "tests/test_a.py", "README.md", "setup.py"]
    after = before | dict.fromkeys(names, "def (")
    base, head = repo.commit("One", before), repo.commit("Two", after)
    files = between_commits(Repository(repo.path), base, head, {})
    assert [(file.path, file.is_read) for file in files] == [
        ("pkg/a.py", False), ("pkg/broken.py", False), ("src/k.cu", True),
    ]  # fmt: skip
    folders = write_files(tmp_path / "base", before), write_files(tmp_path / "head", after)
    assert between_folders(*folders, {}) == files


@pytest.mark.parametrize(
    ("path", "device", "extent"),
    [
        ("oneflow/user/kernels/max_pool_kernel.cpp", "cpu", "run"),
        ("oneflow/user/kernels/max_pool_kernel.cu", "cpu", "not run"),
        ("oneflow/user/kernels/max_pool_kernel.cu", "rocm", "run"),
        ("oneflow/user/kernels/activation_kernels.cpp", "cpu", "run"),
        ("oneflow/user/kernels/argmax_kernel.cpp", "cpu", "not run"),
        ("oneflow/user/kernels/multi_tensor_model_update_kernel.cpp", "cuda", "not run"),
        ("oneflow/user/kernels/some_helper.h", "cpu", "unknown"),
        ("oneflow/core/vm/virtual_machine.cpp", "cpu", "unknown"),
        ("aten/src/ATen/native/cpu/MaxPoolKernel.cpp", "cpu", "run"),
        ("aten/src/ATen/native/SoftMax.cpp", "cpu", "not run"),
        ("aten/src/ATen/native/quantized/cpu/MaxPool.cpp", "cpu", "unknown"),
        ("src/own.cpp", "cpu", "run"),
    ],
)
def test_native_files_are_matched_with_the_operators_that_ran(path, device, extent):
    file = describe_native(path, {"src/own.*": ["aten::max_pool2d"]})
    seen = {"case": Seen(operators={"maxpool": 1, "relu": 49, "argmax": 0})}
    assert find_reach([file], seen, {}, CONFIG, device)[0].extent == extent


def test_without_a_trace_nothing_is_claimed():
    file = describe_python("pkg/a.py", b"", OLD.encode())
    traced = Seen(trace=Trace(imported={"pkg/a.py": True}))
    (reach,) = find_reach([file], {"one": traced, "two": Seen()}, {}, CONFIG, "cpu")
    assert describe_reach([reach], str) == [
        "Paceline cannot tell whether a case runs pkg/a.py, as not every case was traced."
    ]


def test_a_suite_does_run_a_file_only_if_it_was_seen_to():
    path = "python/oneflow/nn/optimizer/adamw.py"
    file = describe_python(path, OLD.encode(), OLD.replace("1,", "2,").encode())
    seen = {"case": Seen(trace=Trace(imported={path: True}))}
    on_branch = Seen(trace=Trace(functions={path.removeprefix("python/"): {"AdamW.step": [0]}}))
    unknown = dict.fromkeys(CATALOGUE, ())
    for others, verb in ((unknown, "should"), (unknown | {"optimizer": [on_branch]}, "does")):
        assert describe_reach(find_reach([file], seen, others, CONFIG, "cpu"), lambda _: "") == [
            f"No case runs {path}; the suite `optimizer` {verb}."
        ]


@pytest.mark.parametrize(
    ("new", "extent", "triggers"),
    [
        ("import time\n" + OLD.replace("pass", "return 1"), "not run", False),
        ("N = 1\n" + OLD.replace("pass", "return 1"), "unknown", True),
        (OLD.replace("def step", "def renamed"), "unknown", True),
        (
            OLD.replace("\ndef other():\n    pass", "    def step(x):\n        return 2"),
            "unknown",
            True,
        ),
    ],
)
def test_what_cannot_be_traced_is_not_claimed_but_triggers_a_suite(new, extent, triggers):
    file = describe_python("a.py", OLD.encode(), new.encode())
    ran = {"AdamW.helper" if "renamed" in new else "AdamW.step": [0, 1, 2]}
    seen = Seen(trace=Trace(functions={"a.py": ran}, imported={"a.py": True}))
    assert find_reach([file], {"case": seen}, {}, CONFIG, "cpu")[0].extent == extent
    assert suite_reaches([file], "own", [seen], CONFIG, "cpu") == triggers

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.config import bot
from benchmarks.config.plans import plan_suite
from benchmarks.config.reading import ConfigError, parse_project, read_project_file
from benchmarks.config.schema import Config, Pool, Subject, Suite
from tests.support import ROOT, STAND_IN_SUITE, project_file, write_files


def cases(project, device):
    plans = [
        plan_suite(project.config, suite, "default", device, project.files)
        for suite in project.config.suites
    ]
    return [case for plan in plans for case in plan.cases]


def test_the_default_is_the_13_cases():
    full = cases(project_file(), "cuda")
    assert [case.id for case in full] == [
        *(f"{suite}/{n}x3x224x224" for suite in ("resnet50", "ddp") for n in (16, 8, 4, 2, 1)),
        *(f"dataloader/32x3x224x224-workers{n}" for n in (1, 4, 8)),
    ]
    assert [case.world_size for case in full] == [1] * 5 + [2] * 5 + [1] * 3


def test_the_profiles_share_no_case():
    full, quick = ({case.id for case in cases(project_file(), each)} for each in ("cuda", "cpu"))
    assert len(quick) == 13
    assert not full & quick


def test_a_case_inherits_from_its_suite_and_project():
    project = project_file("""
        threshold_percent = 4
        [suites.resnet50]
        batch_sizes = [2, 1]
        margin_percent = 6
        muted = true
        [cases."resnet50/1x3x64x64"]
        threshold_percent = 5
        muted = false
    """)
    rules = [(case.threshold, case.margin, case.muted) for case in cases(project, "cpu")]
    assert rules == [(0.04, 0.06, True), (0.05, 0.06, False)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget_minute = 5", "budget_minute: unknown key; did you mean 'budget_minutes'?"),
        ("budget_minutes = 0", "budget_minutes: should be greater than 0, not 0"),
        ('budget_minutes = "5"', "budget_minutes: should be a valid number, not '5'"),
        ("budget_minutes = nan", "budget_minutes: should be a finite number"),
        ("budget_minutes = \n", "not valid TOML: Invalid value (at line 3"),
        ("default_branch = “main”", "replace curly quotes"),
        ('default_branch = "--all"', "default_branch: '--all' is not allowed; use a branch name"),
        ('subject = "oneflow"', "subject: should be a table; write [subject]"),
        ('[subject]\nframework = "jax"', "subject.framework: should be 'torch' or 'oneflow'"),
        ('[subject]\nimport_path = "../x"', "subject.import_path: '../x' leaves the tree"),
        ("[subject]\nbudget_minutes = 5", "subject.budget_minutes: belongs to the project"),
        ("[reference]", "reference.name: subject and reference are both called 'PyTorch'"),
        ("[suites]", "suites: it is empty"),
        ("[suites.resnet5]", "suites.resnet5: not a built-in suite (did you mean 'resnet50'?)"),
        ("[suites.ddp]\nnum_workers = [1]", "suites.ddp.num_workers: means nothing to this suite"),
        ("[suites.ddp]\nbatch_sizes = [2, 2]", "suites.ddp.batch_sizes: 2 is listed twice"),
        ("[suites.ddp]\nbatch_sizes = [0]", "suites.ddp.batch_sizes[0]: should be greater"),
        ('[suites.a]\nfile = "a.py"\ncases = [{n = 1}, {n = "1"}]', "two cases would be called"),
        ('[suites.a]\nfile = "a.py"\ncases = [{n = {}}]', "suites.a.cases[0].n: use text"),
        ('[cases."ddp/3x3x224x224"]', 'cases."ddp/3x3x224x224": no such case; did you mean'),
        ('[pools.a.floors]\n"ddp/1x3x64x64" = 1', "pools.a.floors: a floor needs a reference"),
        ('[pools."a b"]', "'a b' is not allowed; use up to 50 letters"),
    ],
)
def test_a_mistake_names_its_key_and_its_mend(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        project_file(text)


def test_every_mistake_is_told_at_once():
    with pytest.raises(ConfigError) as error:
        parse_project("poll_seconds = 0", str)
    assert [line.split(":")[0] for line in error.value.problems] == [
        "name",
        "repository",
        "poll_seconds",
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [("def setup(:", "line 1 is not valid Python"), ("x = 1", "has no `def setup")],
)
def test_a_bad_suite_file_is_refused(source, message):
    with pytest.raises(ConfigError, match=f"suites.own.file: own.py: {message}"):
        project_file('[suites.own]\nfile = "own.py"', files={"own.py": source})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_found_beside_the_toml_however_it_was_saved(tmp_path, encoding):
    write_files(tmp_path, {"own.py": STAND_IN_SUITE})
    text = 'name = "a"\r\nrepository = "repo"\r\n[suites.own]\r\nfile = "own.py"\r\n'
    (tmp_path / "a.toml").write_bytes(text.encode(encoding))
    project = read_project_file(tmp_path / "a.toml")
    assert project.config.repository == str(tmp_path / "repo")
    assert project.files == {"own.py": STAND_IN_SUITE}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.toml: cannot be read"):
        read_project_file(tmp_path / "absent.toml")


@given(
    table=st.sampled_from(
        ["", "[subject]", "[suites.ddp]", "[pools.a]", "[cases.a]", "[[suites]]"]
    ),
    key=st.sampled_from([*Config.model_fields, *Subject.model_fields, *Suite.model_fields]),
    value=st.sampled_from(
        ["-1", "1e400", '""', '"\\u0000"', "[]", "[[1]]", "{a = 1}", "2020-01-01"]
    ),
)
def test_odd_values_are_refused_or_usable(table, key, value):
    try:
        project = project_file(f"{table}\n{key} = {value}")
    except ConfigError as error:
        assert error.problems
    else:
        assert (
            Config.model_validate(project.config.model_dump(exclude_unset=True)) == project.config
        )


def test_the_manual_lists_every_key():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    sections = (
        Config,
        Subject,
        Suite,
        Pool,
        bot.GitHub,
        bot.MeasureConfig,
        bot.GateConfig,
        bot.Automerge,
        bot.Docs,
        bot.Builds,
        bot.Alerts,
    )
    keys = {key for section in sections for key in section.model_fields}
    assert [key for key in keys if not re.search(rf"[`\[.]{key}\b", manual)] == []


def test_the_sample_configuration_is_valid():
    assert read_project_file(ROOT / "docs/oneflow.toml").config.subject.label == "OneFlow"


@pytest.mark.parametrize(
    "table",
    "subject reference suites.ddp cases.a pools.a measure gate automerge docs alerts".split(),  # noqa: SIM905
)
def test_an_unknown_key_is_named_in_every_table(table):
    with pytest.raises(ConfigError, match=f"{table}.colour: unknown key"):
        project_file(f"[{table}]\ncolour = 1")

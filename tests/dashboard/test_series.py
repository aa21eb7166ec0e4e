"""Correcting, joining and parting series. All values are synthetic."""

import pytest

from benchmarks.formats.detect import read_results
from dashboard.forges.polling import poll
from dashboard.reports.charts.comparing import compare
from dashboard.services.alerts.triage import triage
from dashboard.services.audit import Actor
from dashboard.services.git.revisions import find_revision
from dashboard.services.results.history import read_points
from dashboard.services.results.renames import open_suggestions
from dashboard.services.series import settle_suggestions
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.projects.models import Role
from dashboard.storage.results.models import JoinSuggestion
from dashboard.storage.runs import models
from tests.support import synthetic_values

LIST = "/projects/demo/series/"


@pytest.fixture
def maintainer(history, member):
    return member(history.project, Role.MAINTAINER)


def charted(history):
    series = history.project.series.exclude(last_position=None)
    return {each.case: read_points([each.pk])[each.pk]["value"].tolist() for each in series}


def suggested(history):
    return [(each.old.case, each.new.case) for each in open_suggestions(history.project)]


def test_a_guessed_direction_is_shown_and_its_correction_redoes_the_alerts(history, maintainer):
    history.add(synthetic_values((20, 5), (20, 6), (20, 4)), metric="wobble", unit="")
    page = history.project.series.get().get_absolute_url()
    assert ">guess<" in maintainer.get(LIST).text and ">guess<" in maintainer.get(page).text
    assert [each.until.sha for each in history.alerts()] == [history.shas[20]]
    maintainer.post(f"{page}direction/", {"better": "higher"})
    history.add([4], 60, metric="wobble", unit="", better="lower")
    alerts = [(each.until.sha, each.status) for each in history.alerts()]
    assert alerts == [(history.shas[20], "invalid"), (history.shas[40], "open")]
    assert ">guess<" not in maintainer.get(page).text


def test_a_corrected_unit_holds_for_later_uploads_and_can_be_taken_back(history, maintainer):
    history.add([12.5], unit="")
    address = f"{history.project.series.get().get_absolute_url()}unit/"
    maintainer.post(address, {"unit": "ms"})
    history.add([25], 1, unit="")
    history.add([50], 2, unit="ms")
    assert history.project.series.values_list("metric", "unit").get() == ("time", "s")
    assert charted(history) == {"conv": pytest.approx([0.0125, 0.025, 0.05])}
    maintainer.post(address, {"unit": ""})
    assert history.project.series.values_list("metric", "unit").get() == ("count", "")
    assert charted(history) == {"conv": pytest.approx([12.5, 25, 50])}


def test_a_correction_applies_neither_to_an_export_nor_to_a_mended_file(history, maintainer):
    history.add([10], unit="ms")
    maintainer.post(f"{history.project.series.get().get_absolute_url()}unit/", {"unit": "us"})
    history.add([20], 1, unit="ms")
    history.add([30], 2, unit="us")
    for table in ("results", "uploaded"):
        export = maintainer.get(f"/api/v1/projects/demo/export/{table}.csv").streaming_content
        store_upload(history.project, read_results(b"".join(export)), Origin("ci"))
    assert charted(history) == {"conv": pytest.approx([1e-5, 2e-5, 3e-5])}


@pytest.mark.parametrize("values", [[0.9, "OOM"], ["pass", ""]])
@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_failure_starts_no_series_beside_its_own(history, values, in_one_file):
    history.add(values[: 1 + in_one_file], metric="accuracy", unit="")
    last = history.add(values[1:], 1, metric="accuracy", unit="")
    assert history.project.series.count() == 1
    assert last.all_results.get().value is None


def test_a_corrected_series_joins_one_that_has_the_unit_already(history, maintainer):
    history.add([10], unit="")
    history.add([20], 1, unit="ms")
    maintainer.post(
        f"{history.project.series.get(unit='').get_absolute_url()}unit/", {"unit": "ms"}
    )
    assert charted(history) == {"conv": [0.01, 0.02]}


def test_a_rename_is_suggested_joined_and_parted(history, maintainer):
    history.add(synthetic_values((15, 0.8), (15, 1)), name="conv2d")
    history.add(synthetic_values((30, 9)), name="conv3d")
    triage(Actor("ana"), history.alerts()[0], "intended")
    upload = history.add(synthetic_values((10, 1.2)), 30, name="nn.Conv2d")
    assert LIST in upload.notes[0] and suggested(history) == [("conv2d", "nn.Conv2d")]
    apart = charted(history)

    ticked = [each.pk for each in maintainer.get(LIST).context["suggestions"]]
    maintainer.post(f"{LIST}suggestions/", {"suggestion": ticked})
    history.add([1.2], 40, name="conv2d")  # an old branch still uses that name
    joined = [*apart["conv2d"], *apart["nn.Conv2d"], 1.2]
    assert charted(history) == {"conv3d": apart["conv3d"], "nn.Conv2d": joined}
    assert [each.status for each in history.alerts()] == ["intended", "open"]
    export = b"".join(
        maintainer.get("/api/v1/projects/demo/export/results.csv?q=2d").streaming_content
    )
    assert [(each.name, each.value) for each in read_results(export).readings] == [
        ("nn.Conv2d", each) for each in joined
    ]

    maintainer.post(f"{history.project.series.get(case='conv2d').get_absolute_url()}part/")
    assert charted(history) == apart | {"conv2d": [*apart["conv2d"], 1.2]}
    assert [each.status for each in history.alerts()] == ["intended", "invalid"]


def test_series_that_a_measured_figure_had_split_are_offered_to_the_right_case(history):
    for at, (quick, slow) in enumerate([(0.51, 1.52), (0.49, 1.48)]):
        for value in (quick, slow):
            history.add([value], at, name=f"llm/avg_latency={value},mode=serve#0a1b2c")
    rows = [
        {"name": "llm", "mode": "serve", "tp": tp, "value": v} for tp, v in [(1, 1.5), (4, 0.5)]
    ]
    history.upload(rows, commit=history.shas[2])
    assert [(old[16:19], new[-4:]) for old, new in suggested(history)] == [
        *[("1.5", "tp=1"), ("1.4", "tp=1"), ("0.5", "tp=4"), ("0.4", "tp=4")]
    ]


def test_another_batch_size_or_a_series_that_goes_on_is_no_rename(history):
    history.add([1, 1], batch=8)
    history.add([1, 1], name="pool")
    history.add([1], 2, batch=16)
    history.add([1], 2, name="pool")
    assert suggested(history) == []


def test_unlike_series_are_not_joined(history, maintainer):
    for columns in ({}, {"unit": "B"}, {"device": "A100"}):
        history.add([1], **columns)
    old, *others = history.project.series.order_by("pk")
    for new, cause in zip(
        [old, *others], ["itself", "units differ", "mixes machines"], strict=True
    ):
        maintainer.post(f"{old.get_absolute_url()}join/", {"to": new.pk})
        assert cause in maintainer.get(LIST).text
    assert not history.project.series.exclude(joined_to=None)


@pytest.mark.parametrize(("text", "found"), [("NV_", 1), ("v%", 0), ("显存", 1), ("Öß", 1)])
def test_a_search_ignores_letter_case_and_has_no_wildcards(history, client, text, found):
    history.upload(
        [{"name": each, "value": 1} for each in ("Conv_2d", "convs", "größe 显存")],
        commit=history.shas[0],
    )
    assert len(client.get(LIST, {"q": text}).context["page"].rows) == found


@pytest.mark.parametrize(("pairs", "shown"), [(["cb", "ba"], "a"), (["ab", "bc", "ca"], "c")])
def test_suggestions_that_form_a_chain_or_a_ring_leave_one_series(history, pairs, shown):
    for at, name in enumerate("abc"):
        history.add([10**at], 10 * at, name=name)
    series = {each.case: each for each in history.project.series.all()}
    ticked = [
        JoinSuggestion.objects.create(
            old=series[old], new=series[new], ended_at=series[old].last_position
        ).pk
        for old, new in pairs
    ]
    told = settle_suggestions(Actor("ana"), history.project, ticked, accept=True)
    assert "Joined 2 series" in told
    assert charted(history) == {shown: [1, 10, 100]}


@pytest.mark.parametrize("order", [0, 1, -1], ids=["a file each", "oldest first", "newest first"])
@pytest.mark.parametrize(
    ("sizes", "broken"),
    [
        ([[0], [8]], []),
        ([[8], [0]], [8]),
        ([[0], [16], [0], [8], [0]], [16, 8]),
        ([[8, 32], [8, 0], [0, 8]], [32]),
        ([[8, 32], [0, 0]], [8, 32]),
        ([[8, 0], [8, 0]], [0]),
    ],
)
def test_a_model_that_failed_without_a_batch_size_fails_in_its_own_series(
    history, sizes, broken, order
):
    files = [
        "".join(f"{sha},cuda,org/net,{size},{1.5 * bool(size)}\n" for size in own)
        for sha, own in zip(history.shas, sizes, strict=False)
    ]
    for rows in ["".join(files[::order])] if order else files:
        parsed = read_results(f"commit,dev,name,batch_size,speedup\n{rows}".encode())
        store_upload(history.project, parsed, Origin("ci"))
    ends = (find_revision(history.project, history.shas[at]) for at in (0, len(sizes) - 1))
    assert {d.series.case for d in compare(history.project, *ends) if d.status == "broken"} == {
        f"org/net/batch_size={size},dev=cuda" if size else "org/net/dev=cuda" for size in broken
    }


def test_a_failure_of_timm_that_names_only_the_model_reaches_its_series(history):
    header = "model,infer_samples_per_sec,infer_batch_size,infer_img_size,error\n"
    for sha, row in zip(history.shas, ["net,900.5,64,224,", "net,,,,out of memory"], strict=False):
        store_upload(
            history.project, read_results((header + row).encode()), Origin("ci", commit=sha)
        )
    assert history.project.series.count() == 1


@pytest.mark.parametrize("column", ["qps", "torch_version"])
def test_a_file_with_one_value_of_a_label_continues_the_series_that_it_told_apart(history, column):
    for sha, rows in zip(history.shas, ["llm,1,0.5\nllm,4,1.5", "llm,4,2.5"], strict=False):
        parsed = read_results(f"name,{column},latency_s\n{rows}".encode())
        store_upload(history.project, parsed, Origin("ci", commit=sha))
    assert charted(history) == {f"llm/{column}=1": [0.5], f"llm/{column}=4": [1.5, 2.5]}


@pytest.mark.parametrize(
    ("old", "new"), [("resnet50", "resnet101"), ("llama_3_8b", "llama_3_3b"), ("Bert", "Late")]
)
def test_another_model_is_no_rename_whatever_parameters_it_shares(history, old, new):
    history.add([1, 1], name=old, compiler="inductor", mode="training")
    history.add([1.2], 2, name=new, compiler="inductor", mode="training")
    assert suggested(history) == []


def test_a_suite_that_workers_measure_under_a_new_name_is_offered_its_history(
    add_project, repo, worker
):
    for name in ("conv", "conv2d"):
        project = add_project(tables=f'[subject]\n[suites.{name}]\nfile = "a.py"')
        repo.commit(f"Measure {name}")
        poll(project)
        while order := worker.claim():
            worker.finish(order)
    pairs = {(each.old.case, each.new.case, each.new.metric) for each in open_suggestions(project)}
    assert pairs == {("conv/default", "conv2d/default", each) for each in ("time", "memory")}


def test_new_results_continue_an_export_from_another_server(history):
    fingerprint = models.Testbed.fingerprint_of_name("A100", "")
    history.add([1, 2], device="A100", testbed=fingerprint)
    history.add([3], 2, device="A100")
    assert charted(history) == {"conv": [1, 2, 3]}


def test_a_retry_on_another_host_splits_no_benchmark(history):
    rows = [{"commit": history.shas[at], "host": f"ci-{at}", "value": 1} for at in range(4)]
    history.upload([*rows, rows[0] | {"host": "ci-9"}])
    history.upload([{"commit": history.shas[4], "host": host, "value": 2} for host in "ab"])
    history.add([3], 5, host="ci-5")
    history.add([4], 6, host="a")
    assert charted(history)["conv"] == [1, 1, 1, 1, 3, 4]


def test_a_label_that_once_told_results_apart_starts_no_more_series(history):
    versions = [{"torch_version": "2.4.0", "host": "a"}, {"torch_version": "2.5.0", "host": "b"}]
    history.upload([{"value": 1, **each} for each in versions], commit=history.shas[0])
    for at, version in enumerate(["2.5.0", "2.6.0", "2.7.0"], start=1):
        history.add([at + 1], at, torch_version=version, host=f"ci-{at}")
    assert sorted(charted(history).values()) == [[1], [1, 2], [3, 4]]


def test_a_failure_is_not_filed_under_a_size_that_another_upload_measured_there(history):
    for at, rows in [(0, "cuda,a,8,1.5\ncuda,a,32,1.5"), (1, "cuda,a,32,1.6"), (1, "cuda,a,0,0")]:
        parsed = read_results(f"dev,name,batch_size,speedup\n{rows}".encode())
        last = store_upload(history.project, parsed, Origin("ci", commit=history.shas[at]))[0]
    assert last.all_results.get().series.case == "a/batch_size=8,dev=cuda"


def test_a_backfilled_failure_from_before_a_models_first_run_does_not_stand(history):
    for at, row in [(5, "8,1.5"), (2, "0,0")]:
        parsed = read_results(f"dev,name,batch_size,speedup\ncuda,a,{row}".encode())
        store_upload(history.project, parsed, Origin("ci", commit=history.shas[at]))
    ends = (find_revision(history.project, history.shas[at]) for at in (0, 5))
    assert [each.status for each in compare(history.project, *ends)] == ["new"]

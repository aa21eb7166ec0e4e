import itertools
import json
import random
import statistics
from collections import defaultdict

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.db.transaction import Atomic

from benchmarks.errors import UsageError
from benchmarks.formats.detect import read_results
from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.services.actions import restore, void_upload
from dashboard.services.audit import Actor
from dashboard.services.configuration import apply_project
from dashboard.services.results.history import read_points, repack
from dashboard.services.uploads import storing
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.projects.models import Role
from dashboard.storage.results.models import Point
from dashboard.storage.uploads.models import UploadedResult
from dashboard.tasks import check_history
from tests.support import CPU, project_file, results_csv, synthetic_values

PULL = "/projects/demo/pulls/7/"


def charted(project):
    series = [each.pk for each in project.series.all()]
    return [points["value"].tolist() for points in read_points(series).values()]


def test_importing_twice_changes_nothing_in_whatever_encoding(history):
    content = results_csv(
        [{"commit": sha[:8], "value": 5, "unit": "ms"} for sha in history.shas[:3]]
    )
    forms = [content, content, content.decode().encode("utf-16")]
    stored = [store_upload(history.project, read_results(each), Origin("ci")) for each in forms]
    assert [is_new for _, is_new in stored] == [True, False, False]
    assert (charted(history.project), UploadedResult.objects.count()) == ([[0.005] * 3], 3)


@pytest.mark.parametrize(
    ("commit", "message"),
    [("abcdef12", "starts no commit"), ("v9", "is no tag"), ("", "no commit is named")],
)
def test_an_import_is_all_or_nothing(history, commit, message):
    with pytest.raises(UsageError, match=f"line 3: .*{message}"):
        history.upload([{"commit": history.shas[0], "value": 1}, {"commit": commit, "value": 1}])
    assert (history.project.uploads.count(), history.project.series.count()) == (0, 0)


def test_a_point_is_the_median_of_its_uploads_and_a_bad_value_is_a_reported_gap(history, client):
    for value in (1, 9, 2):
        history.add([value])
    upload = history.add([0, "NaN", -1, 4], 1)
    assert charted(history.project) == [[2, 4]]
    assert client.get(upload.get_absolute_url()).text.count(">broken</span>") == 3


def test_a_value_that_repeats_counts_again_unless_its_whole_commit_does(history):
    for steady, moving in [(10, 1), (10, 2), (10, 3), (20, 4)]:
        rows = [{"name": "steady", "value": steady}, {"name": "moving", "value": moving}]
        history.upload(rows, commit=history.shas[0])
    history.upload([{"name": "moving", "value": 2.5}], commit=history.shas[0])
    assert sorted(charted(history.project)) == [[2.5], [10]]
    assert UploadedResult.objects.count() == 9


def test_only_a_stated_direction_changes_that_of_a_series(history):
    directions = []
    for place, better in enumerate(["higher", "", "lower"]):
        history.add([1], place, unit="points", better=better)
        directions.append(history.project.series.get().higher_is_better)
    assert directions == [True, True, False]


def test_a_mistaken_upload_is_voided_and_restored(history, pull, member):
    client = member(history.project, Role.MAINTAINER)
    history.add([1, 1])
    mistakes = [history.add([3, 3], 1), history.upload([{"value": 9}], pull_key="7")]
    for upload in mistakes * 2:
        client.post(f"{upload.get_absolute_url()}void/", {"reason": "the wrong machine"})
    assert (charted(history.project), history.project.upload_verdicts.count()) == ([[1, 1]], 0)
    assert "the wrong machine" in client.get(mistakes[0].get_absolute_url()).text
    for void in history.project.voids.all():
        client.post(f"/voids/{void.pk}/restore/")
    assert (charted(history.project), history.project.upload_verdicts.count()) == ([[1, 2, 3]], 1)


def test_results_wait_for_a_commit_that_has_not_been_seen(history, repo):
    upload = history.upload([{"commit": repo.commit("New"), "value": 3}])
    assert "had not been seen on main" in upload.notes[0]
    assert charted(history.project) == [[]]
    poll(history.project)
    assert charted(history.project) == [[3]]


def test_blocks_that_grew_point_by_point_equal_those_packed_at_once(history):
    values = synthetic_values((300, 1))
    for start in (250, 0, 100, 240):
        history.add(values[start : start + 30], start, segment=str(start % 20))
    grown = charted(history.project)
    repack([history.project.series.get().pk])
    assert sorted(charted(history.project)[0]) == sorted(grown[0])
    assert len(grown[0]) == Point.objects.count() == 120


@pytest.mark.parametrize("name", ["", " ", "a/../b?c#d", "=1+1", "<script>融合\n", "x" * 2000])
@pytest.mark.parametrize("value", [1e-300, 1.7e308])
def test_odd_names_and_sizes_break_no_page(history, client, name, value):
    rows = [
        {"name": name, "commit": sha, "value": value * (1 - place % 2 / 2), "unit": "s"}
        for place, sha in enumerate(history.shas[-20:])
    ]
    upload, _ = store_upload(history.project, read_results(json.dumps(rows).encode()), Origin("ci"))
    history.alerts()
    series = history.project.series.get()
    pages = [
        "",
        "history/",
        "history/?view=table",
        f"history/data.json?series={series.pk}",
        f"commits/{history.shas[-1]}/",
        f"compare/?from={history.shas[-10]}",
        f"compare.md?from={history.shas[-10]}",
    ]
    for page in [upload.get_absolute_url(), *(f"/projects/demo/{each}" for each in pages)]:
        answer = client.get(page)
        assert answer.status_code == 200
        assert "<script>融" not in answer.text and "Infinity" not in answer.text


@pytest.fixture
def pull(history, repo, commit_hooks):
    repo.propose("refs/pull/7/head", "Fuse")
    poll(history.project)
    return history.project.pull_requests.get()


@pytest.mark.parametrize(
    ("value", "unit", "verdict", "shown"),
    [
        (1.3, "s", "slower", "+30."),
        (1.0, "s", "unchanged", "0."),
        (0.7, "ops/s", "slower", "−30."),
        (0, "s", "broken", "zero"),
    ],
)
def test_an_upload_for_a_pull_request_gets_a_verdict_and_stays_out_of_history(
    history, pull, client, value, unit, verdict, shown
):
    history.add([*synthetic_values((39, 1)), 1], 260, unit=unit)
    history.upload([{"value": value, "unit": unit}], pull_key="7")
    refresh_due(history.project)
    page = client.get(PULL).text
    assert f"Uploaded results: 1 {verdict}" in page
    assert shown in page.partition('id="uploads"')[2]
    assert Point.objects.count() == 40
    assert "Fuse" in client.get(f"/projects/demo/pulls/?verdict={verdict}").text


def test_no_older_commit_stands_in_for_a_missing_base(history, pull, client):
    history.add(synthetic_values((39, 1)), 260)
    history.upload([{"value": 1.3}], pull_key="7")
    assert f"base {pull.base[:10]} has no such result" in client.get(PULL).text
    history.add([1], 299)
    assert "Uploaded results: 1 slower" in client.get(PULL).text


def test_a_result_that_head_lacks_is_no_all_clear(history, pull):
    for name in ("conv", "pool"):
        history.add(synthetic_values((40, 1)), 260, name=name)
    history.upload([{"value": 1}], pull_key="7")
    assert history.project.upload_verdicts.get().verdict == "inconclusive"


def test_an_upload_may_come_before_its_pull_request(history, repo, commit_hooks):
    history.add(synthetic_values((40, 1)), 260)
    history.upload([{"value": 1.3}], pull_key="7", commit=repo.propose("refs/pull/7/head", "Fuse"))
    refresh_due(history.project)
    poll(history.project)
    refresh_due(history.project)
    assert history.project.pull_requests.get().verdict == "slower"


def test_an_upload_never_replaces_what_a_worker_measured(add_project, worker):
    project = add_project()
    worker.finish_run(noise=0)
    series = project.series.get(case="ddp/2x3x64x64", metric="time", framework="Ember")
    row = {
        "name": series.case,
        "value": 7,
        "segment": "one",
        "device": CPU.label,
        "testbed": series.testbed.fingerprint,
    }
    upload, _ = store_upload(
        project, read_results(results_csv([row])), Origin("ci", commit=project.tip)
    )
    assert "measured by a worker" in upload.notes[0]
    assert read_points([series.pk])[series.pk]["value"] == pytest.approx([0.1, 0.1])


def test_the_upload_page_keeps_what_was_typed_when_it_refuses(history, member):
    client, address = member(history.project, Role.MAINTAINER), "/projects/demo/uploads/new/"
    refused = client.post(address, {"text": "name,value,unit\nconv,1,s", "device": "A100"})
    assert refused.status_code == 400
    assert "no commit is named" in refused.text and 'value="A100"' in refused.text
    file = SimpleUploadedFile("ci.csv", b"name,value,unit\nconv,1,s")
    stored = client.post(address, {"file": file, "commit": history.shas[0]}, follow=True)
    assert "Stored 1 results" in stored.text


def test_the_page_previews_a_file_before_it_stores_it(history, member):
    client, address = member(history.project, Role.MAINTAINER), "/projects/demo/uploads/new/"
    file = SimpleUploadedFile("ci.csv", b"name,wobble,stddev\nconv,1.25,0.1")
    preview = client.post(address, {"file": file, "commit": history.shas[0], "preview": ""})
    assert all(each in preview.text for each in ("wobble", ">guess<", "stddev&#x27; is left out"))
    assert not (history.project.uploads.exists() or history.project.series.exists())
    client.post(address, preview.context["fields"])
    assert (charted(history.project), history.project.uploads.get().name) == ([[1.25]], "ci.csv")


def test_voiding_a_file_keeps_what_its_correction_repeats(history, client):
    good = synthetic_values((30, 1))
    wrong, corrected = history.add([*good[:25], *[9] * 5]), history.add(good)
    void_upload(Actor("ana"), wrong, "five wrong values")
    assert (charted(history.project), UploadedResult.objects.count()) == ([good], 35)
    shown = client.get(corrected.get_absolute_url()).context["page"].rows
    assert [each.sha for each in shown] == history.shas[29::-1]
    assert client.get("/projects/demo/uploads/").text.count(">void</span>") == 1


@pytest.mark.parametrize("seed", range(4))
def test_points_follow_from_the_uploads_that_are_not_void_in_any_order(history, seed):
    draws, files, voids = random.Random(seed), {}, {}
    for _ in range(25):
        if files and draws.random() < 0.4:
            if (upload := draws.choice(list(files))) in voids:
                restore(Actor("ana"), voids.pop(upload))
            else:
                void_upload(Actor("ana"), upload, "a test")
                voids[upload] = history.project.voids.latest("pk")
        else:
            file = {
                sha: {name: draws.choice([1, 2, 7]) for name in draws.choice(["a", "ab"])}
                for sha in draws.sample(history.shas[:3], draws.randint(1, 3))
            }
            rows = [{"commit": c, "name": n, "value": v} for c in file for n, v in file[c].items()]
            files[history.upload(rows)] = file
        # What several uploads say of a commit in the very same words counts once.
        live = {
            (c, *file[c].items()) for each, file in files.items() if each not in voids for c in file
        }
        expected = defaultdict(list)
        for sha, *results in live:
            for name, value in results:
                expected[name, sha].append(value)
        points = Point.objects.values_list("series__case", "commit__sha", "value")
        assert {(*key,): value for *key, value in points} == {
            key: statistics.median(values) for key, values in expected.items()
        }
        assert sorted(itertools.chain(*charted(history.project))) == sorted(
            each[2] for each in points
        )


def test_a_large_upload_that_was_cut_off_is_completed_by_sending_it_again(history, monkeypatch):
    values, calls, real = synthetic_values((290, 1)), itertools.count(), storing.keep_history

    def failing(*arguments):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(storing, "keep_history", failing)
    monkeypatch.setattr(transaction, "atomic", lambda *_, **__: Atomic(None, True, False))
    with pytest.raises(KeyboardInterrupt):
        history.add(values)
    assert not history.project.uploads.get().complete
    assert history.add(values).complete
    assert (charted(history.project), UploadedResult.objects.count()) == ([values], 290)


def test_a_pull_requests_counts_checks_and_muted_cases(history, pull, repo):
    def verdict(number, **row):
        history.upload([{"name": f"case{number}", "unit": "", **row}], pull_key="7")
        rows = history.project.upload_verdicts.get().rows
        return next(each["judgement"] for each in rows if each["case"] == f"case{number}")

    history.add([0], 299, name="case1", metric="graph_breaks", unit="")
    history.add(["pass"], 299, name="case2", metric="accuracy", unit="")
    history.add([1], 299, name="case3", unit="", device="V100")
    assert verdict(1, metric="graph_breaks", value=7)["verdict"] == "slower"
    assert verdict(2, metric="accuracy", value="fail")["verdict"] == "slower"
    assert verdict(3, value=1, device="A100")["reason"].endswith("ran on V100, and head on A100")
    muting = "uploads_only = true\n[subject]\nname = 'Ember'\n[cases]\n"
    apply_project(project_file(muting + "case1.muted = true\ncase2.muted = true", repo.path))
    check_history()
    assert history.project.upload_verdicts.get().verdict == "inconclusive"

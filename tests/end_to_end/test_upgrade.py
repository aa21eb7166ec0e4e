from tests.support import ROOT

JUDGE_AGAIN = """
from dashboard.storage.results.models import Calibration
from dashboard.services.results.standing import run_outcomes
from dashboard.services.results.store import judge_again
from dashboard.storage.runs.models import Run
run = Run.objects.get(kind="pull request")
before = [each.verdict for each in run_outcomes(run)]
for job in run.jobs.all():
    judge_again(job)
print(*before, *(each.verdict for each in run_outcomes(run)), Calibration.objects.get().noise)
"""


def test_a_released_backup_opens_and_its_launches_are_judged_as_before(paceline):
    restored = paceline.run("restore", ROOT / "tests/released/a417d75/backup.zip")
    assert restored.returncode == 0, restored.stderr
    judged = paceline.run("shell", "--no-imports", "--command", JUDGE_AGAIN)
    assert judged.stdout == "slower unchanged slower unchanged {}\n", judged.stderr


READ_KEYS = """
from django.contrib.auth.models import User
from dashboard.services.automerge.gating import gate_of
from dashboard.services.queue.scheduling import cancel, rerun
from dashboard.storage.alerts.models import Alert, Bisection
from dashboard.storage.projects.models import PullRequest
pull = PullRequest.objects.get()
waiting = pull.runs.get(state="queued")
print(rerun(waiting, None, "resnet50").adds_work, rerun(waiting, None, "ddp").adds_work)
cancel([waiting], "a test")
print(gate_of(pull).result, *sorted(pull.acceptances.get().ceilings), sep="; ")
print(*pull.timeline.order_by("pk").values_list("kind", flat=True))
alert = Alert.objects.get()
print(alert.case, alert.change_points.count(), Bisection.objects.get().summary)
print(User.objects.get(username="staff").has_perm("automerge.view_timelineentry"))
"""


def test_sentences_that_a_release_stored_as_keys_still_count(paceline):
    restored = paceline.run("restore", ROOT / "tests/released/a417d75/accepted.zip")
    assert restored.returncode == 0, restored.stderr
    read = paceline.run("shell", "--no-imports", "--command", READ_KEYS)
    assert read.stdout.splitlines() == [
        "False True",
        "passed; missing; other_result:default:a (b): c; rise:memory:default:ddp/2x3x64x64; "
        "rise:time:default:resnet50/2x3x64x64",
        "merge_state note imported_docs imported_removal",
        "conv: 3x3 1 8 commits are left.",
        "True",
    ], read.stderr


READ_AGAIN = """
import json
from benchmarks.formats.detect import read_results
from dashboard.services.alerts.checking import check_project
from dashboard.services.results.history import read_points
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.projects.models import Project
project = Project.objects.get()
row = {"name": "matmul", "params": {"n": "8"}, "value": 10, "unit": "ms", "commit": project.tip}
store_upload(project, read_results(json.dumps(row).encode()), Origin("ci"))
check_project(project)
for each in project.series.exclude(last_position=None).order_by("case"):
    print(each.case, len(read_points([each.pk])[each.pk]), each.higher_is_better)
print(*sorted(each.series.case for a in project.alerts.all() for each in a.change_points.all()))
"""


def test_what_a_release_misread_or_lost_is_put_right(paceline):
    restored = paceline.run("restore", ROOT / "tests/released/a417d75/uploads.zip")
    assert restored.returncode == 0, restored.stderr
    read = paceline.run("shell", "--no-imports", "--command", READ_AGAIN)
    assert read.stdout.splitlines() == [
        "bert 40 False",
        "conv 30 False",
        "decode 40 True",
        "matmul/n=8 21 False",
        "bert decode",
    ], read.stderr

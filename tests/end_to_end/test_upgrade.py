from tests.support import ROOT

JUDGE_AGAIN = """
from dashboard.storage.results.models import Calibration
from dashboard.services.results.store import judge_again, run_outcomes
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

"""Real git, a real worker and real timings: a slowdown planted among 16 commits is found."""

import re

from tests.support import STAND_IN_SUITE, stand_in, wait_for, write_files

CONFIG = """
name = "ember"
repository = "remote"
poll_seconds = 1
calibration_days = 0
budget_minutes = 1
threshold_percent = 50
margin_percent = 100
[suites.own]
file = "own.py"
"""
SLOW = "def work(case): time.sleep(0.012)"


def test_an_alert_is_bisected_to_the_commit(paceline, repo, tmp_path):
    repo.commit("First", {"torch/__init__.py": stand_in()})
    write_files(tmp_path, {"ember.toml": CONFIG, "own.py": STAND_IN_SUITE})
    assert paceline.run("project", "apply", tmp_path / "ember.toml").returncode == 0
    token = paceline.run("token", "create", "ci", "--scope", "read").stdout.strip()
    paceline.start("serve")

    def read(path):
        headers = {"Authorization": f"Bearer {token}"}
        return paceline.get(f"/api/v1/projects/ember/{path}", headers=headers).json()["items"]

    wait_for(lambda: any(run["state"] == "done" for run in read("runs")))
    repo.git("switch", "--detach")  # so that the poll sees all twenty commits at once
    changes = {8: stand_in("raise ImportError"), 9: stand_in(), 11: stand_in(SLOW)}
    shas = {
        number: repo.commit(
            f"Change {number}",
            {"torch/__init__.py": changes[number]}
            if number in changes
            else {"notes": str(min(number, 16))},
        )
        for number in range(1, 21)
    }
    repo.git("branch", "--force", "main")

    (alert,) = wait_for(lambda: read("alerts"), 300, pause=1)
    assert (alert["commits"], alert["until"]) == (16, shas[16])
    assert wait_for(lambda: read("alerts")[0]["culprit"], 400, pause=1) == shas[11]
    assert re.search(
        rf"{shas[11][:10]} changed the time of own/default by \+",
        paceline.get(f"/alerts/{alert['id']}/").text,
    )

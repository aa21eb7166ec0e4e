import subprocess
import sys
import zipfile

from tests.support import ROOT, write_files


def test_the_wheel_serves_pages_outside_the_checkout_without_torch(paceline, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    hide = "import sys\nsys.modules.update(torch=None, torchvision=None, PIL=None, pynvml=None)"
    write_files(site, {"sitecustomize.py": hide})
    paceline.env["PYTHONPATH"] = str(site)
    paceline.command = [sys.executable, "-P", "-m", "paceline"]

    assert "`worker` extra" in paceline.run("demo").stderr
    paceline.start("serve")
    assert "There is no public project" in paceline.get("/").text
    for path in ("paceline.css", "admin/css/base.css", "vendor/chart.js/LICENSE.md"):
        assert paceline.get(f"/static/{path}").status_code == 200
    assert (site / "paceline/demo/sample/project.toml").exists()
    found = paceline.run("findstatic", "paceline.css").stdout
    assert str(site) in found

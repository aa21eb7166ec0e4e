import os
import re
import shutil
import signal
import subprocess
import sys

import httpx
import psutil
import pytest
from playwright.sync_api import sync_playwright

from tests.support import ROOT, require, wait_for
from tools.throwaway import Redis


class Installation:
    """Paceline as a user runs it: real processes, with their own folder."""

    def __init__(self, folder):
        self.folder, self.process = folder, None
        self.env = os.environ | {"PACELINE_HOME": str(folder / "home")}
        self.env["PACELINE_UNSANDBOXED_FORKS"] = "1"  # for machines without bubblewrap
        self.env.pop("DJANGO_SETTINGS_MODULE", None)
        self.http = httpx.Client(timeout=60, trust_env=False, headers={"Connection": "close"})
        self.command = [sys.executable, str(ROOT / "manage.py")]

    def run(self, *arguments, **env):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.env | env, capture_output=True, text=True)

    def start(self, *arguments):
        self.output = self.folder / "output"
        with self.output.open("w") as output:
            command = [*self.command, *arguments, "--port=0"]
            self.process = subprocess.Popen(command, env=self.env, stdout=output, stderr=output)

        def started():
            assert self.process.poll() is None, self.output.read_text()
            return "Ctrl-C" in self.output.read_text()

        wait_for(started)
        self.url = re.search(r"http://\S+(?=/)", self.output.read_text())[0]
        if login := re.search(r"admin / (\w+)", self.output.read_text()):
            self.password = login[1]

    def get(self, path, **options):
        return self.http.get(self.url + path, **options)

    def page(self, path):
        """Its HTML, without the line breaks of its template."""
        return re.sub(r"\s*\n +", " ", self.get(path).text)

    def descendants(self):
        return [child.pid for child in psutil.Process(self.process.pid).children(recursive=True)]

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(120)


@pytest.fixture
def paceline(tmp_path, migrated):
    installation = Installation(tmp_path)
    (tmp_path / "home").mkdir()
    shutil.copy(migrated, tmp_path / "home")
    yield installation
    if installation.process:
        installation.stop(signal.SIGKILL)
    for log in tmp_path.glob("home/**/logs/*.log"):
        print(f"--- {log.name}\n{log.read_text()}")


@pytest.fixture
def page():
    chromium = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.set_default_timeout(300_000)
        yield page
        browser.close()


@pytest.fixture
def redis_url():
    require(Redis.is_installed(), "Redis")
    with Redis() as redis:
        yield redis.url

import pytest

from tests.workers.support import ScriptedServer


@pytest.fixture(autouse=True)
def worker_home(tmp_path, monkeypatch):
    """Without a sandbox unless a test asks for one, so that stand-ins can leave traces."""
    monkeypatch.setenv("PACELINE_HOME", str(tmp_path / "worker"))
    monkeypatch.setenv("PACELINE_SANDBOX", "none")
    return tmp_path / "worker"


@pytest.fixture
def scripted():
    with ScriptedServer() as server:
        yield server
        server.shutdown()

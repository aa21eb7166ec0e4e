"""The environment of code from a pull request: an allow-list, so that no secret slips in."""

import os

_MEASURING = (
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR",
    "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "PYENV_ROOT", "PYENV_VERSION",
)  # fmt: skip
_DOWNLOADING = (
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT",
)  # fmt: skip


def measuring_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _MEASURING if name in os.environ}


def building_environment() -> dict[str, str]:
    allowed = {name: os.environ[name] for name in _DOWNLOADING if name in os.environ}
    return measuring_environment() | allowed


def fetching_environment() -> dict[str, str]:
    """The environment of the operator's fetch command: everything but Paceline's own settings."""
    own = ("PACELINE_", "REDIS_URL", "DATABASE_URL")
    return {name: value for name, value in os.environ.items() if not name.startswith(own)}

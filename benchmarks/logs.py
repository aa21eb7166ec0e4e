"""The log of server and worker: text or JSON lines on standard error, with secrets struck out."""

import json
import logging
import os
import re
from datetime import UTC, datetime

_SECRETS = re.compile(
    r"(?<=://)[^/\s]*(?=@)"  # an address's user and password
    r"|\b(?:p[aw]|gh[pousr]|github_pat)_[\w-]{20,}"
    r"|(?<=Bearer )[\w.~+/=-]+"
    r"|(?<=/docs-pass/)[^/\s]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*",
)
_SECRET_VARIABLES = re.compile(r"PACELINE_.*(SECRET|TOKEN|WEBHOOK)")
_SHORTEST_SECRET = 8


def redact(text: str) -> str:
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_VARIABLES.match(name):
            text = text.replace(value, "***")
    return _SECRETS.sub("***", text)


class Formatter(logging.Formatter):
    """Formats redacted log records as JSON, unless PACELINE_LOG_FORMAT is `text`."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": redact(record.getMessage()),
        }
        if record.exc_info:
            fields["exception"] = redact(self.formatException(record.exc_info))
        if os.environ.get("PACELINE_LOG_FORMAT") == "text":
            return " ".join(fields.values())
        return json.dumps(fields | {"process": record.process})


def log_to_stderr(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter())
    logging.basicConfig(level=level, handlers=[handler], force=True)

"""Connect to GitHub by hand, with an App or a token. The page /github/setup/ creates an App.

Secrets are read from files, so that they stay out of the shell's history.
"""

import argparse
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from benchmarks.config.bot import PUBLIC_API, ApiUrl
from benchmarks.errors import UsageError
from dashboard.commands.database import migrate
from dashboard.forges.github.client import GitHubError
from dashboard.forges.github.connecting import connect
from dashboard.storage.github.models import Connection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("connect", help="check credentials, and store them").add_argument
    add("--api-url", default=PUBLIC_API, help="for GitHub Enterprise: https://HOST/api/v3")
    add("--app-id", type=int)
    add("--private-key", type=Path, metavar="FILE", help="the App's PEM file")
    add("--token", type=Path, metavar="FILE", help="a plain token, in place of an App")
    add("--webhook-secret", type=Path, metavar="FILE", help="without it, Paceline only polls")


def run(args: argparse.Namespace) -> int:
    if bool(args.app_id) != bool(args.private_key) or bool(args.app_id) == bool(args.token):
        raise UsageError("give either --app-id and --private-key, or --token")
    try:
        api_url = TypeAdapter(ApiUrl).validate_python(args.api_url)
    except ValidationError:
        raise UsageError("--api-url must look like https://github.example/api/v3") from None
    candidate = Connection(api_url=api_url, app_id=args.app_id)
    candidate.private_key = _secret("--private-key", args.private_key)
    candidate.token = _secret("--token", args.token)
    candidate.webhook_secret = _secret("--webhook-secret", args.webhook_secret)
    if not all("!" <= each <= "~" for each in candidate.token):
        raise UsageError("--token: the file must hold the token and nothing else")
    migrate()
    try:
        print(f"Connected as {connect(candidate)}. `paceline doctor` checks the rest.")
    except GitHubError as error:
        raise UsageError(f"{error}; nothing was changed") from None
    return 0


def _secret(flag: str, path: Path | None) -> str:
    if path is None:
        return ""
    try:
        secret = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError):
        # The argument may be the secret itself, so it is not repeated.
        raise UsageError(f"{flag} takes the path of a UTF-8 file that holds the secret") from None
    if not secret or "\0" in secret:
        raise UsageError(f"{flag}: the file is empty, or not UTF-8")
    return secret

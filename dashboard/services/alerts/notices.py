"""Sends notifications to a Slack-compatible webhook and by e-mail, once each."""

import html
import logging
import re
from datetime import timedelta

import httpx
from django.conf import settings
from django.core.mail import send_mail
from django.utils import timezone

from benchmarks.addresses import is_loopback
from dashboard.storage.alerts.models import Notice
from dashboard.storage.projects.models import Project

log = logging.getLogger(__name__)
_TRIES = 10
_FIRST_RETRY = timedelta(minutes=1)


class _NotSent(Exception):
    """A notice certainly did not arrive, so it can be sent again."""


def announce(project: Project, key: str, text: str, path: str) -> None:
    if project.synthetic:
        return
    channels = [name for name in _SENDERS if _address(project, name)]
    notices = [Notice(project=project, key=key, channel=c, text=text, path=path) for c in channels]
    Notice.objects.bulk_create(notices, ignore_conflicts=True)


def send_due_notices() -> None:
    for notice in Notice.objects.filter(due_at__lte=timezone.now()).order_by("pk"):
        row = Notice.objects.filter(pk=notice.pk)
        # Taken first: after a crash or a time-out, a missing message beats a doubled one.
        if not row.filter(due_at=notice.due_at).update(due_at=None, error="no answer"):
            continue
        try:
            if address := _address(notice.project, notice.channel):
                _SENDERS[notice.channel](notice, address)
            row.update(error="")
        except _NotSent as failure:
            log.warning("could not send %s by %s: %s", notice.key, notice.channel, failure)
            again = timezone.now() + _FIRST_RETRY * 2**notice.failures
            failures = notice.failures + 1
            row.update(
                due_at=again if failures < _TRIES else None, failures=failures, error=str(failure)
            )
        except httpx.HTTPError as error:
            log.warning("%s may not have arrived: %s", notice.key, type(error).__name__)


def _address(project: Project, channel: str) -> str:
    names = (re.sub(r"[^A-Za-z0-9]", "_", each) for each in (project.name, *project.former_names))
    keys = [*(f"{channel}_{name}" for name in names), channel]
    return next(filter(None, (settings.PACELINE_NOTIFY.get(key.upper()) for key in keys)), "")


def _post(notice: Notice, url: str) -> None:
    text = html.escape(f"{notice.project}: {notice.text}", quote=False).replace(
        "@", "@\N{ZERO WIDTH SPACE}"
    )
    body = {"text": f"{text} {settings.PACELINE_URL}{notice.path}", "mrkdwn": False}
    try:
        answer = httpx.post(url, json=body, timeout=15, trust_env=not is_loopback(url))
    except (
        httpx.ConnectError,
        httpx.ConnectTimeout,
        httpx.UnsupportedProtocol,
        httpx.InvalidURL,
    ) as error:
        raise _NotSent(f"the webhook cannot be reached ({type(error).__name__})") from None
    if not answer.is_success:
        raise _NotSent(f"the webhook answered {answer.status_code}")


def _mail(notice: Notice, addresses: str) -> None:
    subject = " ".join(f"[{notice.project}] {notice.text}".split("\n")[0].split())[:150]
    body = f"{notice.text}\n\n{settings.PACELINE_URL}{notice.path}\n"
    try:
        send_mail(subject, body, None, addresses.replace(",", " ").split())
    except (OSError, ValueError) as error:
        raise _NotSent(f"the mail was not taken: {error}") from None


_SENDERS = {"webhook": _post, "email": _mail}

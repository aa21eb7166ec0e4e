"""The weekly report, as a page and as Markdown."""

from datetime import UTC, date, datetime, time, timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from dashboard.reports.weekly import WEEK, weekly_report, write_report
from dashboard.web.access import named_project, show
from dashboard.web.choices import UnknownChoice

_EARLIEST = date(1990, 1, 1)


def page(request: HttpRequest, name: str) -> HttpResponse:
    project, day = named_project(request, name), _last_day(request)
    return show(
        request,
        "report.html",
        project,
        text=write_report(weekly_report(project, _end_of(day)), ""),
        day=day,
        earlier=day - WEEK,
        later=day + WEEK if day < timezone.now().date() else None,
    )


def markdown(request: HttpRequest, name: str) -> HttpResponse:
    report = weekly_report(named_project(request, name), _end_of(_last_day(request)))
    text = write_report(report, settings.PACELINE_URL)
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


def _last_day(request: HttpRequest) -> date:
    today, text = timezone.now().date(), request.GET.get("until", "")
    try:
        return max(_EARLIEST, min(date.fromisoformat(text), today)) if text else today
    except ValueError:
        raise UnknownChoice(f"until: {text!r:.40} is not a date such as {today}") from None


def _end_of(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time.min, UTC)

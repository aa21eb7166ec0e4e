"""What people decide about an alert."""

from collections.abc import Mapping

from django.db import transaction

from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.storage.alerts.models import Alert


@transaction.atomic
def triage(
    actor: Actor,
    alert: Alert,
    status: str | None = None,
    owner: str | None = None,
    note: str | None = None,
    seen: Mapping[str, str] | None = None,
) -> Alert:
    """Set an alert's status, owner and note. None leaves a field as it is.

    `seen` has the values that a form showed. A field that was not edited there is left as well,
    and nothing is saved if someone else has changed an edited one since.
    """
    alert = Alert.objects.select_for_update(no_key=True).get(pk=alert.pk)
    wanted = {"status": status, "owner": owner, "note": note}
    changes = {name: new for name, new in wanted.items() if new not in (None, getattr(alert, name))}
    if seen is not None:
        changes = {name: new for name, new in changes.items() if new != seen.get(name)}
        if clashes := [name for name in changes if seen.get(name) != as_shown(alert)[name]]:
            raise Declined(_describe_clash(alert, clashes, changes))
    if changes:
        vars(alert).update(changes, chosen=changes.get("status", alert.chosen))
        alert.save()
        summary = ", ".join(f"{name} “{new}”" for name, new in changes.items())
        actor.did(alert.project, f"Set alert {alert.pk}: {summary}")
    return alert


def as_shown(alert: Alert) -> dict[str, str]:
    """An alert's fields as a form sends them back, trimmed and with plain line breaks."""
    fields = {name: getattr(alert, name) for name in ("status", "owner", "note")}
    return {name: text.replace("\r\n", "\n").strip() for name, text in fields.items()}


def _describe_clash(alert: Alert, clashes: list[str], changes: Mapping[str, str | None]) -> str:
    theirs = ", and ".join(f"its {name} is now “{getattr(alert, name)}”" for name in clashes)
    yours = ", ".join(f"{name} “{new}”" for name, new in changes.items())
    return (
        f"Alert {alert.pk} was not saved: it changed meanwhile, and {theirs}. Yours was: {yours}."
    )

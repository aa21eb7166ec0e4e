"""What people decide about an alert."""

from django.db import transaction

from dashboard.services.audit import Actor
from dashboard.storage.alerts.models import Alert


@transaction.atomic
def triage(
    actor: Actor,
    alert: Alert,
    status: str | None = None,
    owner: str | None = None,
    note: str | None = None,
) -> Alert:
    """Set an alert's status, owner and note. None leaves a field as it is."""
    alert = Alert.objects.select_for_update(no_key=True).get(pk=alert.pk)
    wanted = {"status": status, "owner": owner, "note": note}
    changes = {name: new for name, new in wanted.items() if new not in (None, getattr(alert, name))}
    if changes:
        vars(alert).update(changes, chosen=changes.get("status", alert.chosen))
        alert.save()
        summary = ", ".join(f"{name} “{new}”" for name, new in changes.items())
        actor.did(alert.project, f"Set alert {alert.pk}: {summary}")
    return alert

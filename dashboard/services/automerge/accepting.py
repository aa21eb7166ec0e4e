"""Records a person's acceptance of what the speed gate objects to."""

from benchmarks.digest import digest
from benchmarks.reports import figures
from dashboard.services.automerge.gate import Gate, GateResult
from dashboard.services.automerge.gating import gate_of
from dashboard.services.errors import Declined
from dashboard.services.git.mirror import digest_change
from dashboard.storage.automerge.models import MergeState
from dashboard.storage.projects.models import PullRequest

_MOST_NAMED = 10


def remember_change(pull: PullRequest) -> None:
    """Store the digest of its diff, by which an acceptance outlasts a rebase. It may fetch."""
    if pull.base and not pull.change:
        pull.change = digest_change(pull)
        same = PullRequest.objects.filter(pk=pull.pk, head=pull.head, base=pull.base)
        same.update(change=pull.change)


def why_unacceptable(gate: Gate) -> str:
    """Why an acceptance would be declined, or empty if it would not."""
    if gate.result is GateResult.PENDING:
        return "There is no verdict to accept yet. Wait for it, or cancel the run first."
    if firm := [each.text for each in gate.objections if each.ceiling is None]:
        return (
            f"A broken head cannot be accepted: {firm[0]}. "
            "If that was the machine's fault, rerun it and accept then, or void the run."
        )
    return "" if gate.objections else "There is nothing to accept."


def digest_objections(pull: PullRequest, gate: Gate) -> str:
    """What a form sends back, to show which objections its user has seen."""
    return digest(pull.head, [(each.key, each.text) for each in gate.objections])


def accept(pull: PullRequest, actor: str, reason: str, seen: str | None = None) -> str:
    """Accept all present objections, if they are still those `seen`. Returns what was accepted."""
    if pull.state != PullRequest.State.OPEN:
        raise Declined(f"The pull request is {pull.state}.")
    gate = gate_of(pull)
    if why := why_unacceptable(gate):
        raise Declined(why)
    if seen not in (None, digest_objections(pull, gate)):
        raise Declined(f"Nothing was accepted: the gate has changed, and now fails as {gate.why}.")
    smallest_first = sorted(gate.objections, key=lambda each: each.ceiling or 0.0)
    ceilings = {each.key: each.ceiling or 0.0 for each in smallest_first}
    pull.acceptances.create(
        commit=pull.head, change=pull.change, ceilings=ceilings, actor=actor, reason=reason
    )
    MergeState.objects.filter(pull_request=pull).update(basis="")
    sizes = {each.subject: ceilings[each.key] for each in gate.objections}
    named = [f"{what} up to {figures.percent(n)}" if n else what for what, n in sizes.items()]
    more = f", and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    lasts = f"That lasts through updates from {pull.target}."
    return f"Accepted {'; '.join(named[:_MOST_NAMED])}{more}. {lasts}"

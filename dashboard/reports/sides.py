"""Says which two things a run compares, and why those."""

from dashboard.storage.runs.models import Run

_MOST_NAMED = 5


def explain_sides(run: Run) -> list[str]:
    pairing, pull = run.pairing, run.pull_request
    head, wanted = run.head[:10], pairing.wanted_base[:10]
    sentences = []
    if pairing.merged_into:
        named = f" {pairing.trial_merge[:10]}" if pairing.trial_merge else ""
        sentences.append(
            f"CI built the trial merge{named} of {head} into {wanted}, so that is head, "
            "and it is compared with its first parent."
        )
    elif pairing.stacked_on:
        sentences.append(
            f"It is stacked on pull request {pairing.stacked_on.removeprefix('#')}, "
            f"so it is compared with {wanted}, which has that one's changes."
        )
    elif pull and run.kind == Run.Kind.PULL_REQUEST:
        sentences.append(f"It is compared with {wanted}, where it leaves {pull.target}.")
    if pairing.from_source:
        sentences.append("CI's build is missing, so the workers build both sides from source.")
    if pairing.between:
        sentences += _stand_in(run)
    return sentences


def _stand_in(run: Run) -> list[str]:
    pairing = run.pairing
    listed = [f"{each.sha[:10]} ({each.subject[:60]})" for each in pairing.between[:_MOST_NAMED]]
    more = len(pairing.between) - len(listed)
    sentences = [
        f"Base {pairing.wanted_base[:10]} has no build, so its ancestor {run.base[:10]} stands in, "
        f"which lacks {', '.join(listed)}{f' and {more} more' if more else ''}."
    ]
    if not pairing.inherits_code:
        sentences.append("Only documents or tests differ there.")
    elif run.pull_request_id:
        sentences.append("A slowdown from there is not held against this pull request.")
    return sentences

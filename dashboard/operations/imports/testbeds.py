"""Gives imported series the testbeds that they had, so that new results continue them."""

import re
from collections.abc import Iterable

from benchmarks.formats.readings import Reading
from dashboard.storage.runs.models import Testbed


def restore_testbeds(readings: Iterable[Reading]) -> None:
    """Store each under its own fingerprint, where an upload would make up another."""
    for device, fingerprint in {(each.device, each.testbed) for each in readings}:
        if not (device and re.fullmatch(r"[0-9a-f]{24,32}", fingerprint)):
            continue
        if not Testbed.with_fingerprint(Testbed.fingerprint_of_name(device, fingerprint)):
            Testbed.objects.get_or_create(
                fingerprint=fingerprint, defaults={"facts": {"name": device}}
            )

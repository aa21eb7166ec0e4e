"""Makes JSON from outside fit for a database."""

from typing import Any


def storable(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields with NULs and lone surrogates cleaned out: JSON allows them, databases do not."""
    return {
        name: value.replace("\0", "").encode(errors="replace").decode()
        if isinstance(value, str)
        else value
        for name, value in fields.items()
    }

"""Makes JSON from outside fit for a database."""

from typing import Any


def storable(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON can carry NUL and half a surrogate pair, and databases cannot."""
    return {
        name: value.replace("\0", "").encode(errors="replace").decode()
        if isinstance(value, str)
        else value
        for name, value in fields.items()
    }

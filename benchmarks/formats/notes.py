"""The notes that tell a user what was left out of a file, or changed."""

from collections import Counter

_MOST = 100
Place = tuple[str, int | None]  # a file within an archive, and a line


class Notes:
    """Notes are merged where they repeat, and keep their first place and a count."""

    def __init__(self) -> None:
        self._places: dict[str, Place] = {}
        self._repeats: Counter[str] = Counter()
        self._more = 0

    def add(self, text: str, place: Place) -> None:
        if text in self._places:
            self._repeats[text] += 1
        elif len(self._places) < _MOST:
            self._places[text] = place
        else:
            self._more += 1

    def spelled(self) -> list[str]:
        notes = [self._spell(text, *place) for text, place in self._places.items()]
        return notes + [f"and {self._more:,} more notes"] * bool(self._more)

    def _spell(self, text: str, file: str, line: int | None) -> str:
        if not (where := ", ".join(filter(None, [file, f"line {line}" if line else ""]))):
            return text
        more = f" and {self._repeats[text]:,} more" if text in self._repeats else ""
        return f"{where}{more}: {text}"

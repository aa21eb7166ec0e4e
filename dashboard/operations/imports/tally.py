"""What became of one file's rows."""

from collections import Counter
from dataclasses import dataclass, field

_LINES_NAMED = 5


@dataclass
class RowTally:
    stored: int = 0
    known: int = 0  # the project had them already
    is_incomplete: bool = False  # another file would bring more of them in
    _remarks: Counter[str] = field(default_factory=Counter)
    _lines: dict[str, list[int]] = field(default_factory=dict)

    def note(self, remark: str, line: int | None) -> None:
        self._remarks[remark] += 1
        if line and len(lines := self._lines.setdefault(remark, [])) < _LINES_NAMED:
            lines.append(line)

    def leave_out(self, why: str, line: int | None) -> None:
        self.note(f"left out, as {why}", line)

    def lacks(self, why: str, table: str, line: int | None) -> None:
        self.is_incomplete = True
        self.leave_out(f"{why}; give the export `{table}` first, or with this one", line)

    def __str__(self) -> str:
        told = [f"{self.stored:,} stored, {self.known:,} there already"]
        for remark, count in self._remarks.items():
            lines = self._lines.get(remark, [])
            named = ", ".join(map(str, lines)) + ", …" * (count > len(lines))
            told.append(
                f"  {count:,} {remark}" + f" (line{'s' * (count > 1)} {named})" * any(lines)
            )
        return "\n".join(told)

"""What the checks have found so far, as text and as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

Status = Literal["pass", "fail", "skip"]


@dataclass
class CheckReport:
    rehearsal: bool
    format: int = 1
    finished: bool = False
    seconds: float = 0.0
    machine: dict[str, Any] = field(default_factory=dict)
    checks: list[dict[str, str]] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / "report.json").read_text(encoding="utf-8"))
        del fields["passed"]
        return cls(**fields)

    @property
    def passed(self) -> bool:
        statuses = {check["status"] for check in self.checks}
        return self.finished and "pass" in statuses and "fail" not in statuses

    def add(self, name: str, status: Status, detail: str) -> None:
        self.checks.append({"name": name, "status": status, "detail": detail})

    def write(self, folder: Path) -> None:
        fields = {"passed": self.passed, **asdict(self)}
        write_whole(folder / "report.json", json.dumps(fields, indent=1))
        write_whole(folder / "report.txt", self.text())

    def text(self) -> str:
        lines = [f"{each['status']:<5} {each['name']}: {each['detail']}" for each in self.checks]
        for run in self.runs:
            lines += ["", f"{run['name']}, profile {run['profile']}, {run['seconds']:.0f} s"]
            lines += [f"  {case['summary']}" for case in run["cases"]]
        result = "passed" if self.passed else "FAILED" if self.finished else "is unfinished"
        ending = f"The GPU check {result} after {self.seconds:.0f} s."
        if self.rehearsal:
            lines.insert(0, "REHEARSAL ON THE CPU: none of this is a GPU result.")
            ending = f"The rehearsal {result} after {self.seconds:.0f} s. It used no GPU."
        return "\n".join([*lines, "", ending, ""])


def write_whole(path: Path, text: str) -> None:
    """Write a file atomically, as the writer may be killed at any moment."""
    draft = path.with_name(path.name + ".part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)

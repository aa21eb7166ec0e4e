from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "fault"]
    subject: str
    text: str
    mend: str = ""

"""What truly happens to the made-up framework's speed over its commits."""

import bisect
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from django.utils import timezone

from benchmarks.digest import digest
from dashboard.operations.synthetic.setup import MEMORY, REFERENCE, TIME, SyntheticSetup, Values

_LONGEST_GAP = timedelta(hours=6)
_LONGEST_HISTORY = timedelta(days=5 * 365)
_FURTHEST = 0.15  # beyond this much lost time, somebody wins it back
_OUTLIER_SHARE = 0.006
_DRIFT = 0.09
_DRIFT_COMMITS = 150
_DRIFT_EVERY = 4000


@dataclass(frozen=True)
class Effect:
    """What a commit does to some suites, and how the run that measures it goes."""

    suites: tuple[str, ...] = ()
    time: float = 0.0
    memory: float = 0.0
    noisy: bool = False
    crashes: bool = False

    def undone(self) -> "Effect":
        return Effect(self.suites, 1 / (1 + self.time) - 1, 1 / (1 + self.memory) - 1)


_TRAINING = ("resnet50", "ddp")
NOTHING, UNSEEN = Effect(), Effect(_TRAINING, noisy=True)
CRASH = Effect(("ddp",), crashes=True)
SLOWDOWNS = [
    Effect(_TRAINING, time=0.06),
    Effect(("ddp",), time=0.12),
    Effect(("dataloader",), time=0.18),
    Effect(_TRAINING, memory=0.11),
]


class TrueHistory:
    def __init__(self, setup: SyntheticSetup, commits: int, seed: int) -> None:
        self.commits, self._setup, self._seed = commits, setup, seed
        self._gap = min(_LONGEST_GAP, _LONGEST_HISTORY / commits)
        self._end = timezone.now().replace(microsecond=0) - timedelta(hours=2)
        self._random = np.random.default_rng(seed)
        self.effects: dict[int, Effect] = {}
        self.reverts: dict[int, int] = {}  # position: the one that it undoes
        self.unseen: set[int] = set()  # effects that their own run was too noisy to call
        segments = 2 + (commits > 2000) + (commits > 20_000)
        self.segment_starts = [1 + commits * each // segments for each in range(segments)]
        moves = self._plant_effects() | self._plant_machine_changes()
        self._moves_at = sorted(moves)
        still = np.zeros_like(setup.usual)
        self._moved = np.cumsum([still, *(moves[at] for at in self._moves_at)], axis=0)

    def sha(self, position: int, branch: str = "") -> str:
        return hashlib.sha1(f"{self._seed} {branch} {position}".encode()).hexdigest()

    def date(self, position: int) -> datetime:
        return self._end - (self.commits - position) * self._gap

    def segment(self, position: int) -> str:
        return digest("synthetic", bisect.bisect_right(self.segment_starts, position))

    def seen_effect(self, position: int) -> Effect:
        return UNSEEN if position in self.unseen else self.effects.get(position, NOTHING)

    def _levels(self, positions: Sequence[int], segments_of: Sequence[int]) -> Values:
        at = np.asarray(positions)
        logs = self._moved[np.searchsorted(self._moves_at, at, "right")]
        newer_drivers = np.searchsorted(self.segment_starts, segments_of, "right") - 1
        logs[:, :, [TIME, REFERENCE]] -= 0.04 * newer_drivers[:, None, None]
        # The last case creeps up towards the end of each stretch, and is mended after it.
        crept = 1 - (self.commits - at) % _DRIFT_EVERY / _DRIFT_COMMITS
        logs[:, -1, TIME] += _DRIFT * crept.clip(0)
        return np.asarray(self._setup.usual * np.exp(logs))

    def measure(self, positions: Sequence[int], in_segment_of: int | None = None) -> Values:
        """Noisy measurements, indexed by position, case and kind of value."""
        values = self._levels(positions, [in_segment_of] if in_segment_of else positions)
        random = self._random
        spread = [0.012 if case.kind == "loading" else 0.005 for case in self._setup.cases]
        noise = random.normal(size=values.shape) * np.array(spread)[:, None]
        noise += (random.random(values.shape) < _OUTLIER_SHARE) * random.uniform(
            0.04, 0.2, values.shape
        )
        noise[:, :, MEMORY] = random.normal(0, 0.0005, values.shape[:2])
        values *= np.exp(noise)
        values[:, :, MEMORY] = values[:, :, MEMORY].round()
        return values

    def _plant_effects(self) -> dict[int, Values]:
        usual_gap = min(120, max(30, self.commits // 14))
        lost = dict.fromkeys(SLOWDOWNS, 0.0)
        position, planted = 0, 0
        while (position := position + self._draw(usual_gap)) < self.commits - 8:
            slowdown = SLOWDOWNS[(planted := planted + 1) % len(SLOWDOWNS)]
            size = math.log1p(slowdown.time + slowdown.memory)
            gains = self._random.random() < 0.25 + lost[slowdown] / _FURTHEST / 2
            self.effects[position] = slowdown.undone() if gains else slowdown
            if not gains and planted % 3 != 0:
                self.unseen.add(position)
            undone_at = position + self._draw(24)
            if not gains and self._random.random() < 0.3 and undone_at < self.commits:
                self.effects[undone_at], self.reverts[undone_at] = slowdown.undone(), position
                position = undone_at
            else:
                lost[slowdown] += -size if gains else size
        return {position: self._move(effect) for position, effect in self.effects.items()}

    def _plant_machine_changes(self) -> dict[int, Values]:
        moves = {}
        for count, position in enumerate(range(self.commits // 4, self.commits - 20, 1500)):
            while position in self.effects:
                position += 1
            moves[position] = np.zeros_like(self._setup.usual)
            moves[position][:, [TIME, REFERENCE]] = -0.05 if count % 2 else 0.05
        return moves

    def _move(self, effect: Effect) -> Values:
        move = np.zeros_like(self._setup.usual)
        hit = [case.suite in effect.suites for case in self._setup.cases]
        move[hit, TIME], move[hit, MEMORY] = math.log1p(effect.time), math.log1p(effect.memory)
        return move

    def _draw(self, usual: int) -> int:
        return int(self._random.integers(usual // 2, usual * 3 // 2))

"""Raw results, as measured, sent and stored. Verdicts are derived from these and nothing else."""

from enum import StrEnum
from typing import Annotated, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, model_validator

from benchmarks.child.recording import MOST_METRICS, NAME
from benchmarks.records.reach import Trace

Seconds = Annotated[float, Field(gt=0, lt=1e6)]
MetricName = Annotated[str, Field(pattern=f"^{NAME}$", max_length=50)]
Label = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=200)]
Scalar = str | bool | int | float | None
# What to do if the builds of head and base are the same. Head alone is measured for the charts.
WhenSameCode = Literal["measure", "measure head", "stop"]


# The parts of a job's wall time.
PHASES = ("imports", "set-up", "warm-up", "timed steps", "waiting")


class Side(StrEnum):
    HEAD = "head"
    BASE = "base"
    REFERENCE = "reference"


class Record(BaseModel):
    """The base of all plain data that is sent or stored. It refuses NaN and infinity."""

    model_config = ConfigDict(allow_inf_nan=False)


class ConcurrentTurn(Record):
    """Steps that a side took while the other took the same ones, on the same cores."""

    steps: int = Field(ge=1)
    seconds: Seconds  # a step, by the clock: about twice what it takes alone
    cpu_seconds: Seconds  # a step, of the busiest rank's processes, once its memory has settled
    # A step, asleep or blocked. Known only where one thread did all the work.
    wait_seconds: Annotated[float, Field(ge=0, lt=1e6)] | None = None


class Recorded(Record):
    """One launch's value of a metric that a suite records."""

    value: float = Field(ge=0, lt=1e100)
    unit: str = Field(default="", pattern=r"^[^\x00-\x1f]{0,20}$")
    better: Literal["lower", "higher"] = "lower"
    exact: bool = False


class Samples(Record):
    """One side's turns in one launch. Lists by turn are empty where nothing was recorded."""

    seconds: list[Seconds] = Field(min_length=1)  # mean step time of each turn
    order: list[int]  # each turn's place among all sides' turns
    steps_per_turn: int = Field(ge=1)
    warmup_steps: int = 0
    peak_bytes: Annotated[int, Field(gt=0)] | None = None
    losses: list[float] = []
    cpu_seconds: list[Seconds] = []  # by turn, a step
    core_wait_seconds: list[Annotated[float, Field(ge=0)]] = []  # by turn, a step: others had it
    disturbed: list[bool] = []  # by turn; it never depends on the turn's time
    concurrent: ConcurrentTurn | None = None
    metrics: dict[str, Annotated[float, Field(gt=0)]] = {}  # besides time and memory
    recorded: dict[MetricName, Recorded] = Field(default={}, max_length=MOST_METRICS)
    growth_bytes: Annotated[float, Field(ge=0)] = 0  # of live objects, a step
    leaks: bool = False  # that growth went on
    # These come from untimed steps, and only in the launches that were asked for them.
    checks: dict[Label, list[float]] | None = None  # a size and a direction for each group
    trace: Trace | None = None
    operators: dict[Label, int] | None = None  # calls, by operator key

    @model_validator(mode="after")
    def _lists_match_the_turns(self) -> Self:
        by_turn = (self.cpu_seconds, self.core_wait_seconds, self.disturbed)
        if any(len(values) not in (0, len(self.seconds)) for values in by_turn):
            raise ValueError("a list by turn must have one value for each turn")
        if any(
            wait >= turn for wait, turn in zip(self.core_wait_seconds, self.seconds, strict=False)
        ):
            raise ValueError("a turn cannot wait for a core longer than it lasts")
        return self

    @property
    def values(self) -> dict[str, float]:
        """The metrics with one value a launch, by name."""
        return ({"memory": self.peak_bytes} if self.peak_bytes else {}) | self.metrics

    @property
    def steps(self) -> int:
        return len(self.seconds) * self.steps_per_turn

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds) * self.steps_per_turn


class Conditions(Record):
    """The machine's state during the timed turns. None of it depends on the timings.

    `spoiled` names the causes if too few turns were undisturbed for the launch to count.
    """

    cores: list[int] = []
    load: float | None = None
    foreign_cpu: float | None = None  # share of those cores that other work took
    cpu_mhz: float | None = None
    gpu_processes: int | None = None  # besides ours
    gpu_mhz: int | None = None
    gpu_celsius: int | None = None
    gpu_throttling: list[str] = []
    disturbed_by: list[str] = []
    spoiled: list[str] = []


class Launch(Record):
    """One case, measured in one fresh process per side."""

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid4().hex, max_length=32)
    case: str
    segment: str = ""
    interleaved: bool = True
    sides: dict[Side, Samples]
    conditions: Conditions = Conditions()
    overhead_seconds: float = 0.0  # wall time around the timed turns

    @model_validator(mode="after")
    def _turns_pair_up(self) -> Self:
        if self.paired and len(self.sides[Side.HEAD].seconds) != len(self.sides[Side.BASE].seconds):
            raise ValueError("head and base must have the same number of turns")
        return self

    @property
    def wall_seconds(self) -> float:
        return self.overhead_seconds + self.timed_seconds

    @property
    def timed_seconds(self) -> float:
        together = [side.concurrent for side in self.sides.values() if side.concurrent]
        longest = max((turn.seconds * turn.steps for turn in together), default=0.0)
        return longest + sum(side.total_seconds for side in self.sides.values())

    @property
    def paired(self) -> bool:
        return Side.HEAD in self.sides and Side.BASE in self.sides


class Noise(Record):
    """How much launches of identical code differed, in a testbed's calibrations."""

    deviation: float = Field(ge=0)  # of a launch's log ratio
    launches: int = Field(ge=1)
    concurrent: bool  # whether they had concurrent steps


FailureKind = Literal["build", "crash", "hang", "memory", "loss", "wrong build", "clock"]


class Failure(Record):
    """A Failure is a side's failed build or run. `recovered` means it passed when tried alone."""

    side: Side
    kind: FailureKind
    message: str
    log: str = ""
    recovered: bool = False


class Evidence(Record):
    """All that is known about one case."""

    launches: list[Launch] = []
    failures: list[Failure] = []
    skipped: str = ""
    same_code: bool = False  # the builds of head and base differ in nothing that a case loads

    @property
    def broken_sides(self) -> set[Side]:
        return {failure.side for failure in self.failures if not failure.recovered}


class Imported(Record):
    """What a side says that it loaded."""

    file: str
    version: str
    python: str
    libraries: dict[str, str] = {}
    settings: dict[str, Scalar] = {}


class Hardware(Record):
    """Hardware is a machine's CPU and GPUs. All fields but `driver` identify its testbed."""

    device: Annotated[str, Field(pattern=r"^[a-z]{1,20}$")]  # "cpu", or an accelerator's name
    cpu: str
    cores: int
    gpu: str = ""
    gpus: int = 0
    driver: str = ""

    def serving(self, device: str) -> "Hardware | None":
        """This machine as a pool for `device` sees it, or None if it cannot serve that pool."""
        if device == "cpu":
            return Hardware(device="cpu", cpu=self.cpu, cores=self.cores)
        return self if device in ("auto", self.device) else None

    @property
    def label(self) -> str:
        if self.device == "cpu":
            return f"CPU: {self.cpu}, {self.cores} {'core' if self.cores == 1 else 'cores'}"
        return self.gpu if self.gpus == 1 else f"{self.gpus} × {self.gpu}"

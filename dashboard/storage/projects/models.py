"""Models of projects, configurations, members, commits and pull requests."""

import contextlib
import hashlib
import re
import secrets
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Any

from django.conf import settings
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from benchmarks.config.plans import known_cases, rules_for
from benchmarks.config.schema import Config
from benchmarks.config.triggers import suites_in
from dashboard.storage.pairing import Pairing


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


@lru_cache(maxsize=64)
def _parse_config(values: str) -> Config:
    """Parse a configuration, cached as most requests need one. It is frozen, so thread-safe."""
    return Config.model_validate_json(values)


class Configuration(models.Model):
    """A Configuration is one applied version. It is immutable, so a run keeps its own.

    With a `suites_file`, runs get a derived one: an applied version with a commit's suites.
    """

    text = models.TextField()
    values = models.TextField()  # JSON; PostgreSQL's jsonb would reorder the suites and pools
    suite_files = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)
    owner = models.ForeignKey("Project", models.SET_NULL, null=True, related_name="versions")
    version = models.PositiveIntegerField(default=1)  # among its project's
    actor = models.TextField(blank=True)
    # The rest is of a derived one.
    derived_from = models.ForeignKey("self", models.CASCADE, null=True, related_name="derived")
    digest = models.CharField(max_length=32, blank=True)
    trials = models.JSONField(default=dict)  # as in `SuiteSet`, like the next
    replaced = models.JSONField(default=list)
    problem = models.TextField(blank=True)  # with the suites of a pull request's head
    remark = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"configuration {self.pk}"

    @cached_property
    def config(self) -> Config:
        return _parse_config(self.values)

    @property
    def applied(self) -> "Configuration":
        return self.derived_from or self

    def refresh_from_db(self, using: Any = None, fields: Any = None, **options: Any) -> None:  # type: ignore[override]
        """Load all deferred fields at once, and not each with a query of its own."""
        super().refresh_from_db(using, fields and {*fields, *self.get_deferred_fields()}, **options)

    def measures_like(self, other: "Configuration") -> bool:
        same = self.config.measuring_digest == other.config.measuring_digest
        return same and self.suite_files == other.suite_files

    def case_basis(self, pool: str, case: str) -> object:
        """All that one case's verdict in one pool depends on. None if it has no such case."""
        config, name = self.config, case.partition("/")[0]
        if not (own := config.pools.get(pool)) or name not in suites_in(config, pool):
            return None
        if case not in known_cases(config, [own]):
            return None
        suite, builds = config.suites[name], config.builds
        return (
            config.subject.model_dump(
                exclude={"name", "build_timeout_minutes", "build_wait_minutes"}
            ),
            (builds.artifact, builds.trial_merges, builds.submodules),
            (own.model_dump(exclude={"floors"}), own.floors.get(case)),
            (self.suite_files.get(suite.file or ""), suite.images),
            rules_for(config, case),
        )


class Project(models.Model):
    """A Project is one tracked repository, with its present configuration and polling state."""

    name = models.CharField(max_length=50, unique=True)
    configuration = models.ForeignKey(Configuration, models.PROTECT)
    tip = models.CharField(max_length=64, blank=True)  # empty until the first good poll
    tip_configuration = models.ForeignKey(
        Configuration, models.SET_NULL, null=True, related_name="+"
    )
    # The one whose thresholds the alerts follow, until the next check has caught up.
    checked_configuration = models.ForeignKey(
        Configuration, models.SET_NULL, null=True, related_name="+"
    )
    branch_tips = models.JSONField(default=dict)  # on plain git: pull requests' possible targets
    suites_problem = models.TextField(blank=True)  # with the tip's `suites_file`
    next_poll_at = models.DateTimeField(default=timezone.now)
    polled_at = models.DateTimeField(null=True, blank=True)
    poll_error = models.TextField(blank=True)
    stalled_since = models.DateTimeField(null=True)  # the server's fetches make no progress
    worker_stall = models.TextField(blank=True)  # what a worker said when its fetch made none
    jobs_paused_until = models.DateTimeField(null=True)  # after a worker's stall
    served_at = models.DateTimeField(null=True)  # its last claim while other projects waited
    archived_at = models.DateTimeField(null=True)
    former_names = models.JSONField(default=list)
    private_on_forge = models.BooleanField(null=True)  # None until GitHub has said
    known_names = models.JSONField(default=list)  # every OWNER/REPO it has had, in lower case
    synthetic = models.BooleanField(default=False)  # generated: it is labelled so, and never polled

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.name])

    @property
    def config(self) -> Config:
        return self.configuration.config

    @property
    def measuring(self) -> Configuration:
        """Its configuration, with any suites that the default branch has."""
        return _if_current(self.tip_configuration, self) or self.configuration

    def commits_on(self, branch: str = "") -> "models.QuerySet[Any]":
        """The commits of a release branch or the default one. Filter and sort them by `at`."""
        if branch:
            listed = self.commits.filter(release_branches__name=branch)
            return listed.alias(at=models.F("depth"))
        return self.commits.exclude(position=None).alias(at=models.F("position"))

    @classmethod
    def where(cls, condition: str, value: int | str) -> "Project | None":
        """The project that matches, with its configuration. Raw SQL, as most requests call it."""
        stored = 'SELECT "values" FROM projects_configuration WHERE id = configuration_id'
        query = f"SELECT *, ({stored}) AS config_values FROM projects_project WHERE {condition}"
        for project in cls.objects.raw(query, [value]):
            row = project.configuration_id, vars(project)["config_values"]
            project.configuration = Configuration.from_db(project._state.db, ["id", "values"], row)
            return project
        return None

    @classmethod
    def named(cls, name: str) -> "Project | None":
        """The project that has this name, or had it before it was renamed."""
        if project := cls.where("name = %s", name):
            return project
        renamed = cls.objects.exclude(former_names=[]).select_related("configuration")
        return next((each for each in renamed if name in each.former_names), None)

    @classmethod
    def active(cls) -> "models.QuerySet[Project]":
        """The projects that are polled and measured."""
        return cls.objects.filter(synthetic=False, archived_at=None)

    @property
    def why_inactive(self) -> str:
        if self.synthetic:
            return "This project is synthetic: it has no code to measure."
        return "This project is archived. An admin can bring it back." if self.archived_at else ""

    @property
    def is_stalled(self) -> bool:
        return bool(self.stalled_since or self.worker_stall)

    @classmethod
    def locked(cls, number: int) -> "Project":
        """Lock and return a project. Code that plans runs takes this lock before any run's."""
        return cls.objects.select_for_update(no_key=True).get(pk=number)

    @property
    def is_private(self) -> bool:
        on_github = self.config.github is not None
        return self.config.private or (on_github and self.private_on_forge is not False)

    @property
    def docs_slug(self) -> str:
        """OWNER/REPO, as it stands in the address of a preview."""
        return self.config.github.repository if self.config.github else f"git/{self.name}"


def _if_current(derived: Configuration | None, project: Project) -> Configuration | None:
    return derived if derived and derived.derived_from_id == project.configuration_id else None


class Role(models.IntegerChoices):
    VIEWER = 1, "viewer"
    MAINTAINER = 2, "maintainer"
    ADMIN = 3, "admin"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role")]

    def __str__(self) -> str:
        return f"{self.user}: {self.get_role_display()} of {self.project}"


class Action(models.Model):
    """The audit trail: what somebody did on a page, in the admin or through the API."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="actions")
    at = models.DateTimeField(default=timezone.now)
    actor = models.TextField()
    text = models.TextField()

    def __str__(self) -> str:
        return f"{self.actor}: {self.text}"


class EventCounter(models.Model):
    """A counter for the metrics, with the time of its last count."""

    class Name(models.TextChoices):
        JOB = "job"
        FORGE = "forge"
        SWEEP = "sweep"
        CONTACT = "contact"  # with any worker

    key = models.CharField(max_length=100, unique=True)
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=20, choices=Name)
    label = models.CharField(max_length=50, blank=True)
    count = models.PositiveBigIntegerField(default=0)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "projects_tally"

    def __str__(self) -> str:
        return self.key

    @classmethod
    def add(cls, name: "EventCounter.Name", project_id: int | None = None, label: str = "") -> None:
        """Add one to a counter on commit, so that no long transaction holds this busy row."""

        def count() -> None:
            key = f"{name} {project_id} {label}"
            row = cls.objects.filter(key=key)
            if not row.update(count=models.F("count") + 1, at=timezone.now()):
                first = cls(key=key, project_id=project_id, name=name, label=label, count=1)
                EventCounter.objects.bulk_create([first], ignore_conflicts=True)

        transaction.on_commit(count, robust=True)


class ApiToken(models.Model):
    """An ApiToken grants some scopes on one project. Only its hash is stored."""

    class Scope(models.TextChoices):
        READ = "read"
        UPLOAD = "upload"
        DOCS = "docs"
        RUN = "run"
        TRIAGE = "triage"

    name = models.CharField(max_length=50)
    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    scope = models.CharField(max_length=100)  # several have spaces between them
    token_hash = models.CharField(max_length=64, unique=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_token")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(cls, name: str, project: Project, scopes: Iterable[str]) -> str:
        token, scope = "pa_" + secrets.token_urlsafe(32), " ".join(sorted(set(scopes)))
        fields = {"scope": scope, "token_hash": hash_token(token)}
        cls.objects.update_or_create(project=project, name=name, defaults=fields)
        return token

    def allows(self, scope: str) -> bool:
        return scope in self.scope.split()


class Commit(models.Model):
    """A Commit of a project. `position` counts the default branch's first parents from 1."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="commits")
    sha = models.CharField(max_length=64)
    parent = models.CharField(max_length=64, blank=True)
    merged_head = models.CharField(max_length=64, blank=True)  # its second parent
    position = models.PositiveIntegerField(null=True)
    depth = models.PositiveIntegerField(null=True)  # the same count, on a release branch
    subject = models.TextField()
    committed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "sha"], name="one_row_a_commit")]
        indexes = [
            models.Index(fields=["project", "position"]),
            models.Index(fields=["project", "committed_at"]),
        ]

    def __str__(self) -> str:
        return self.sha[:10]

    def get_absolute_url(self) -> str:
        return reverse("commit", args=[self.project.name, self.sha])

    @property
    def place(self) -> int:
        """Its position on whichever branch has it, or 0."""
        return self.position or self.depth or 0

    def find_pull_request(self) -> "PullRequest | None":
        """The pull request that brought this commit, by SHA or else by GitHub's usual subjects."""
        pulls = PullRequest.objects.filter(project=self.project_id)
        brought = models.Q(merge_commit=self.sha) | models.Q(head__in=[self.sha, self.merged_head])
        if pull := pulls.filter(brought).first():
            return pull
        named = re.search(r"^Merge pull request #(\d+) |\(#(\d+)\)$", self.subject)
        return pulls.filter(key=named[1] or named[2]).first() if named else None


class ReleaseBranch(models.Model):
    """A ReleaseBranch has a history of its own. Its commits begin a little before its fork."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="release_branches")
    name = models.CharField(max_length=255)
    tip = models.CharField(max_length=64, blank=True)
    fork_position = models.PositiveIntegerField(default=0)  # the last that the default branch has
    commits = models.ManyToManyField(Commit, related_name="release_branches")

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_branch")]

    def __str__(self) -> str:
        return self.name


class ScheduleMark(models.Model):
    """A ScheduleMark is the last time that one of a project's schedules came due."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="schedule_marks")
    key = models.CharField(max_length=200)
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_mark")]

    def __str__(self) -> str:
        return self.key


class Tag(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=255)
    sha = models.CharField(max_length=64)
    dated = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_row_a_tag")]

    def __str__(self) -> str:
        return self.name


class PullRequest(models.Model):
    """A PullRequest is a proposed change: a forge's pull request, or a branch under plain git."""

    class Hold(models.TextChoices):
        """Why its head is not measured."""

        APPROVAL = "approval"
        DORMANT = "dormant"
        DRAFT = "draft"
        TARGET = "target"
        PATHS = "paths"
        UNRELATED = "unrelated"
        IMPORTED = "imported"  # an export has brought it, and its forge has not shown it as open

    class State(models.TextChoices):
        OPEN = "open"
        MERGED = "merged"
        CLOSED = "closed"
        DORMANT = "dormant"  # seen, but not measured until its next push

    project = models.ForeignKey(Project, models.CASCADE, related_name="pull_requests")
    key = models.CharField(max_length=255)  # its number, or its branch
    ref = models.TextField()
    title = models.TextField()
    author = models.TextField(blank=True)
    head = models.CharField(max_length=64)
    base = models.CharField(max_length=64, blank=True)  # the commit that it builds on
    stacked_on = models.TextField(blank=True)  # the pull request that has that commit
    branch = models.TextField(blank=True)  # its own, unless that is in a fork
    paired = models.JSONField(default=dict)  # a `Pairing`
    configuration = models.ForeignKey(Configuration, models.SET_NULL, null=True, related_name="+")
    configuration_basis = models.CharField(max_length=32, blank=True)  # what it was derived for
    trusted = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State)
    pushed_at = models.DateTimeField()
    may_run = models.BooleanField(default=True)  # a stranger's commit needs an approval
    closed_at = models.DateTimeField(null=True)
    target = models.TextField(blank=True)  # the branch that it would merge into
    labels = models.JSONField(default=list)
    hold = models.CharField(max_length=20, choices=Hold, blank=True)
    change = models.CharField(max_length=64, blank=True)  # digest of its diff, once one is accepted
    forge_url = models.TextField(blank=True)
    merge_commit = models.CharField(max_length=64, blank=True)
    old_docs_url = models.TextField(blank=True)  # from an earlier bot's comment
    verdict = models.CharField(max_length=20, blank=True)  # a copy of its runs' worst, to filter by

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "key"], name="one_row_a_pull_request")
        ]
        indexes = [
            models.Index(fields=["project", "-pushed_at", "-id"]),
            models.Index(fields=["project", "state", "verdict"]),
            models.Index(fields=["head"]),
            models.Index(fields=["merge_commit"]),
        ]

    def __str__(self) -> str:
        return f"#{self.key}" if self.is_numbered else self.key

    def get_absolute_url(self) -> str:
        return reverse("pull_request", args=[self.project.name, self.key])

    def close(self, state: "PullRequest.State") -> None:
        self.state, self.closed_at = state, self.closed_at or timezone.now()
        self.save()

    @property
    def pairing(self) -> Pairing:
        if (self.paired.get("head"), self.paired.get("fork_point")) == (self.head, self.base):
            return Pairing.model_validate(self.paired)
        return Pairing(head=self.head, fork_point=self.base, base=self.base)

    @property
    def measuring(self) -> Configuration:
        """The project's configuration, with any suites that its base and its head have."""
        return _if_current(self.configuration, self.project) or self.project.measuring

    @property
    def is_numbered(self) -> bool:
        """Whether this is a numbered pull request, as opposed to a branch."""
        return self.ref.endswith("/head") and not self.ref.startswith("refs/heads/")

    @property
    def hold_reason(self) -> str:
        return _HOLD_WORDS[self.Hold(self.hold)] if self.hold else ""

    @property
    def imported(self) -> bool:
        return self.hold == self.Hold.IMPORTED

    @property
    def is_fresh(self) -> bool:
        """Whether it was pushed within a day, so that its CI may still be running."""
        return timezone.now() - self.pushed_at < timedelta(days=1)

    @property
    def number(self) -> str:
        """Its id in URLs: the number, or `b` and the row's id, as a branch may contain slashes."""
        return self.key if self.is_numbered else f"b{self.pk}"


_HOLD_WORDS = {
    PullRequest.Hold.APPROVAL: (
        "it comes from a fork, and nobody with write access has approved this commit"
    ),
    PullRequest.Hold.DORMANT: "it was idle when Paceline was set up; any push or comment starts it",
    PullRequest.Hold.DRAFT: "it is a draft",
    PullRequest.Hold.TARGET: "pull requests into its target branch are not measured",
    PullRequest.Hold.PATHS: "it changes no file that is measured",
    PullRequest.Hold.UNRELATED: "it shares no history with its target branch",
    PullRequest.Hold.IMPORTED: "it was imported, and its forge has not shown it as open since",
}
_marks_suppressed = ContextVar("marks_suppressed", default=False)


class Refresh(models.Model):
    """A Refresh schedules a pull request's next sync with its forge, even before it is stored.

    A routine one waits while an urgent one is due, and while the forge's rate limit is near.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="refreshes")
    key = models.CharField(max_length=255)
    due_at = models.DateTimeField(null=True, db_index=True)  # of an urgent one
    routine_at = models.DateTimeField(null=True, db_index=True)
    failures = models.PositiveIntegerField(default=0)  # in a row
    error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_refresh")]

    def __str__(self) -> str:
        return f"refresh of {self.key}"

    @staticmethod
    @contextlib.contextmanager
    def suppressed() -> Iterator[None]:
        """Meanwhile `mark` does nothing in this thread, so that old data causes no forge write."""
        token = _marks_suppressed.set(True)
        try:
            yield
        finally:
            _marks_suppressed.reset(token)

    @classmethod
    def mark(cls, project_id: int, key: str) -> None:
        if _marks_suppressed.get():
            return
        Refresh.objects.bulk_create(
            [Refresh(project_id=project_id, key=key, due_at=timezone.now())],
            update_conflicts=True,
            update_fields=["due_at"],
            unique_fields=["project", "key"],
        )

    @classmethod
    def mark_routine(cls, project_id: int, key: str, within: timedelta = timedelta(0)) -> None:
        """Ask for a refresh within some time. All that ask meanwhile share one."""
        by = timezone.now() + within
        Refresh.objects.bulk_create(
            [Refresh(project_id=project_id, key=key)], ignore_conflicts=True
        )
        row = cls.objects.filter(project=project_id, key=key)
        row.filter(models.Q(routine_at=None) | models.Q(routine_at__gt=by)).update(routine_at=by)

    @classmethod
    def mark_on_commit(cls, pull: PullRequest | None) -> None:
        if pull:
            transaction.on_commit(lambda: cls.mark(pull.project_id, pull.key))

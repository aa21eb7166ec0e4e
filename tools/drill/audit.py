"""Holds the server's books against what the forge, the witness and the kernel saw."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dashboard.services.queue.lifecycle import MOST_ATTEMPTS
from tests.fake_github.world import APP_LOGIN
from tools.drill.books import Books
from tools.drill.forge import FakeForge
from tools.drill.people import People
from tools.drill.sites import Site
from tools.drill.witness import DEADLY, Ticket, Witness

_MARK = re.compile(r"<!-- paceline drill (.*) -->")


@dataclass(frozen=True)
class Audit:
    forge: FakeForge
    people: People
    witness: Witness
    site: Site
    books: Books

    def outstanding(self) -> Iterator[str]:
        """What Paceline still owes. At the end, it counts as lost."""
        for run in self.books.unfinished_runs:
            yield f"run {run} is unfinished"
        world = self.forge.world
        with self.forge.lock:
            for pull in world.pulls.values():
                if pull.state == "open" or pull.merged:
                    yield from (f"#{pull.number} {lack}" for lack in self._lacks(pull))
            tip = world.repo.git("rev-parse", "main").strip()
        if all(job.head != tip for job in self.books.jobs.values()):
            yield "the default branch's tip has no run"

    def lost(self) -> Iterator[str]:
        yield from self.outstanding()
        for ticket in self.unstored():
            if not self._is_excused(ticket):
                yield f"{ticket} finished, and is not stored"
        deadly = {ticket.job for ticket in self.witness.of(DEADLY)}
        for number, job in self.books.jobs.items():
            if job.state == "failed" and number not in deadly:
                yield f"job {number} failed: {job.activity}"
            if job.state == "done" and not job.results:
                yield f"job {number} has no result"

    def unstored(self) -> list[Ticket]:
        stored = set(self.books.tickets)
        return [ticket for ticket in self.witness.measured() if ticket.number not in stored]

    def doubled(self) -> Iterator[str]:
        for number, count in Counter(self.books.tickets).items():
            if count > 1:
                yield f"ticket {number} is stored {count} times"
        for number, job in self.books.jobs.items():
            if job.results > 1:
                yield f"job {number} has {job.results} results for its one case"
        posted = Counter(
            (number, found[1] if (found := _MARK.search(body)) else body)
            for number, login, body in self.forge.world.posted
            if login == APP_LOGIN
        )
        for (number, what), count in posted.items():
            if count > 1:
                yield f"#{number} got its {what} {count} times"

    def other_failures(self) -> Iterator[str]:
        yield from self.site.crashes
        yield from self.forge.github.violations
        for number in set(self.books.tickets) - {each.number for each in self.witness.tickets}:
            yield f"ticket {number} is stored, and never ran"
        if len(tries := self.witness.of(DEADLY)) > MOST_ATTEMPTS:
            yield f"the deadly job killed {len(tries)} workers"
        pulls = self.forge.world.pulls
        if not any(pull.merged for pull in pulls.values()):
            yield "nothing was merged, so no wrong merge proves nothing"
        broken = {pulls[n].head for n, kind in self.people.kinds.items() if kind == "broken"}
        for number, job in self.books.jobs.items():
            if job.verdict == "broken" and job.head not in broken:
                yield f"job {number} blames a sound commit"

    def _lacks(self, pull: Any) -> Iterator[str]:
        world, kind = self.forge.world, self.people.kinds[pull.number]
        if len(summaries := world.own_comments(pull, " summary -->")) != 1:
            yield f"has {len(summaries)} summaries"
        if pull.merged:
            return
        commands = [each for each in pull.comments if each["body"].startswith("/paceline")]
        if len(world.own_comments(pull, " reply to ")) < len(commands):
            yield "has an unanswered command"
        check = world.check(pull) if world.own_checks(pull.head) else "missing"
        if kind == DEADLY:
            if check != "action_required" or "gave up after" not in "".join(summaries):
                yield "does not show that its job was given up"
        elif check not in (["failure"] if kind in ("slow", "broken") else ["success", "failure"]):
            yield f"({kind}) has a check that is {check}"
        elif check == "success" and self.people.is_due_to_merge(pull):
            yield "is ready, and not merged"

    def _is_excused(self, ticket: Ticket) -> bool:
        """Its run was called off, or its own worker was killed or frozen in that attempt."""
        if self.books.jobs[ticket.job].state == "cancelled":
            return True
        return any(
            (worker, job) == (ticket.worker, ticket.job) and at > ticket.began
            for worker, job, at in self.site.blows
        )

"""What a run compares, and why. services/queue/pairing.py decides it."""

from pydantic import BaseModel


class CommitBetween(BaseModel):
    sha: str
    subject: str
    changes_code: bool


class Pairing(BaseModel):
    """A Pairing is the two sides of a run, as they follow from what was really built."""

    head: str = ""
    fork_point: str = ""  # the commit that head builds on
    stacked_on: str = ""  # the pull request that has that commit
    trusted_base: str = ""  # the last commit before that one's, if it is a stranger's
    merged_into: str = ""  # the first parent, if head's build is a trial merge
    trial_merge: str = ""  # its SHA, where that is known
    base: str = ""
    between: list[CommitBetween] = []  # that head's build has and base lacks, besides its own
    from_source: bool = False  # the workers build both sides, as CI's build of base is missing
    unbuilt: list[str] = []  # commits without a build, for want of which nothing can be measured
    problem: str = ""  # in words
    only_documents: bool = False  # head is unbuilt, but changes nothing that could be measured

    @property
    def wanted_base(self) -> str:
        return self.merged_into or self.fork_point

    @property
    def inherits_code(self) -> bool:
        return any(each.changes_code for each in self.between)

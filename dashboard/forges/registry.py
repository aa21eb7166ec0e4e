"""Every forge, in the order of trying. CONTRIBUTING.md shows how to add one."""

from dashboard.forges import plain_git
from dashboard.forges.github import forge as github
from dashboard.forges.interface import Forge
from dashboard.storage.projects.models import Project

FORGES: list[Forge] = [
    github.GitHubForge(),
    plain_git.PlainGit(),
]


def forge_of(project: Project) -> Forge:
    return next(forge for forge in FORGES if forge.serves(project.config))

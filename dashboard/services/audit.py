"""The audit trail: who acts, and the record of what they did."""

from dataclasses import dataclass

from django.http import HttpRequest

from dashboard.storage.projects.models import Action, Project


@dataclass(frozen=True)
class Actor:
    """An Actor is the user or token that an audited action is attributed to."""

    name: str
    user_id: int | None = None

    @classmethod
    def of(cls, request: HttpRequest) -> "Actor":
        return cls(request.user.get_username(), request.user.pk)

    def did(self, project: Project | None, text: str) -> str:
        Action.objects.create(project=project, actor=self.name, text=text)
        return text


COMMAND_LINE = Actor("command line")

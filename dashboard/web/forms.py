"""The form for a project's TOML, on its settings page and in the admin."""

import tomllib
from dataclasses import replace
from typing import Any

from django import forms

from benchmarks.config.reading import ConfigError, ProjectFile, parse_project
from dashboard.storage.projects.models import Project


class ProjectForm(forms.ModelForm[Project]):
    text = forms.CharField(
        label="Configuration",
        help_text="TOML. To add or change a suite's file, use <code>paceline project apply</code>.",
        strip=False,
        widget=forms.Textarea({"rows": 30, "cols": 100, "spellcheck": "false"}),
    )

    class Meta:
        model = Project
        fields: list[str] = []

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stored = self.instance.configuration if self.instance.pk else None
        if self._stored:
            self.initial["text"] = self._stored.text

    def clean_text(self) -> ProjectFile:
        try:
            file = parse_project(self.cleaned_data["text"].replace("\r\n", "\n"), self._suite_file)
        except ConfigError as error:
            raise forms.ValidationError(error.problems) from None
        name = file.config.name
        if self._stored and name != self.instance.name:
            raise forms.ValidationError(f"name: it cannot change; keep {self.instance.name!r}")
        if not self._stored and Project.objects.filter(name=name).exists():
            raise forms.ValidationError(f"name: {name!r} is taken; choose another")
        return self._with_repository_resolved(file)

    def _suite_file(self, name: str) -> str:
        if self._stored and name in self._stored.suite_files:
            return str(self._stored.suite_files[name])
        raise ConfigError(["is not stored yet; add it with `paceline project apply`"])

    def _with_repository_resolved(self, file: ProjectFile) -> ProjectFile:
        repository = file.config.repository
        if ":" in repository or repository.startswith("/"):
            return file
        if not self._stored or tomllib.loads(self._stored.text)["repository"] != repository:
            raise forms.ValidationError("repository: use a URL or an absolute path")
        resolved = {"repository": self._stored.config.repository}
        return replace(file, config=file.config.model_copy(update=resolved))

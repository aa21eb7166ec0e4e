"""The form for a project's TOML and suite files: for a new project, in Settings and the admin."""

import tomllib
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from django import forms
from django.utils.html import format_html

from benchmarks.config.reading import ConfigError, ProjectFile, parse_project, read_text
from dashboard.services.configuration import differences, merge_edits
from dashboard.storage.projects.models import Configuration, Project
from dashboard.web.filters import difference

SAMPLE = """\
name = "ember"
repository = "https://github.com/OWNER/REPO.git"

# The package under test. Without a build command, it is imported from the checkout.
[subject]
module = "ember"
# build = "pip install --no-deps --target $PACELINE_OUTPUT ."

# The framework to show beside it.
[reference]
name = "PyTorch"

# Without any [suites.NAME] table, resnet50, ddp and dataloader run.
# [suites.attention]
# file = "attention.py"  # choose the file below

# Once GitHub is connected, this makes the bot comment.
# [github]
# repository = "OWNER/REPO"
# comment = "always"
# check = true
"""


class _SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class ProjectForm(forms.ModelForm[Project]):
    """Validate it in a transaction, which then holds the project's lock. It cleans to `file`."""

    text = forms.CharField(
        label="Configuration",
        help_text="TOML.",
        strip=False,
        # Or the Back button would pair the old text with the new page's `seen`.
        widget=forms.Textarea(
            {"rows": 26, "cols": 100, "spellcheck": "false", "autocomplete": "off"}
        ),
    )
    suite_files = forms.Field(
        required=False,
        help_text="New or changed files that a suite's <code>file</code> names.",
        widget=_SeveralFiles({"accept": ".py"}),
    )
    seen = forms.IntegerField(required=False, widget=forms.HiddenInput)

    class Meta:
        model = Project
        fields: list[str] = []

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = self._stored = self.instance.configuration if self.instance.pk else None
        self.initial["text"] = stored.text if stored else SAMPLE
        self.initial["seen"] = stored.version if stored else None

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        text = self.cleaned_data["text"].replace("\r\n", "\n")
        if self._stored:
            self._stored = Project.locked(self.instance.pk).configuration
            if self.cleaned_data["seen"] != self._stored.version:
                raise self._conflict(self._stored, text)
        try:
            return self.cleaned_data | {"file": self._parse(text)}
        except ConfigError as error:
            again = ["Choose the suite files again."] if self.cleaned_data["suite_files"] else []
            raise forms.ValidationError({"text": [*error.problems, *again]}) from None

    def _conflict(self, present: Configuration, text: str) -> forms.ValidationError:
        """Show what was applied meanwhile, and offer a text that has both changes."""
        seen = self.instance.versions.filter(version=self.cleaned_data["seen"] or 0).first()
        merged, clashes = merge_edits(seen.text if seen else "", present.text, text)
        self.data = {"text": merged, "seen": present.version}
        advice = "Choose between the marked lines" if clashes else "Check it"
        message = format_html(
            "Conflict: nothing was applied, because {} changed the configuration meanwhile:{}"
            "The text below has both that change and yours. {}, choose any files again, and apply.",
            present.actor or "someone",
            difference(differences(seen, present)),
            advice,
        )
        return forms.ValidationError(message)

    def _parse(self, text: str) -> ProjectFile:
        uploaded = {each.name: each for each in self.cleaned_data["suite_files"] or []}

        def suite_file(path: str) -> str:
            if file := uploaded.get(PurePosixPath(path).name):
                file.seek(0)
                return read_text(file)
            if self._stored and path in self._stored.suite_files:
                return str(self._stored.suite_files[path])
            raise ConfigError(["is not stored yet; choose it under Suite files"])

        file = parse_project(text, suite_file)
        name, paths = file.config.name, [PurePosixPath(path).name for path in file.files]
        if unclear := [each for each in uploaded if paths.count(each) != 1]:
            raise ConfigError([f"{unclear[0]}: exactly one suite must have a `file` of that name"])
        if self._stored and name != self.instance.name:
            raise ConfigError(
                [f"name: keep {self.instance.name!r} here, and use Rename in Settings"]
            )
        if not self._stored and Project.named(name):
            raise ConfigError([f"name: {name!r} is taken; choose another"])
        return self._with_repository_resolved(file)

    def _with_repository_resolved(self, file: ProjectFile) -> ProjectFile:
        repository = file.config.repository
        if "/OWNER/REPO" in repository:
            raise ConfigError(["repository: put your own in place of OWNER/REPO"])
        if ":" in repository or repository.startswith("/"):
            return file
        if not self._stored or tomllib.loads(self._stored.text)["repository"] != repository:
            raise ConfigError(["repository: use a URL or an absolute path"])
        resolved = {"repository": self._stored.config.repository}
        return replace(file, config=file.config.model_copy(update=resolved))

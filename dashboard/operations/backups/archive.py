"""Writes and loads a backup: a zip of `manifest.json`, `tables/` and `files/`."""

import contextlib
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from benchmarks.errors import UsageError
from dashboard.operations.backups.tables import dump_rows, load_rows, tables

FORMAT_VERSION = 1
_FOLDERS = ("previews", "traces")  # mirrors and builds can be made again
_SIGNS_OF_USE = ("projects_project", "runs_worker", "github_connection", "auth_user")


def is_in_use() -> bool:
    present = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for name in set(_SIGNS_OF_USE) & set(present):
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(name)} LIMIT 1")
            if cursor.fetchone():
                return True
    return False


def write_backup(path: Path) -> dict[str, int]:
    """Write a backup while the server runs. Returns the number of rows in each table."""
    partial, counts = path.with_name(f"{path.name}.partial"), {}
    try:
        with (
            os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        ):
            with _snapshot():
                applied = sorted(MigrationRecorder(connection).applied_migrations())
                for name, model in tables(apps).items():
                    with archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as member:
                        counts[name] = (
                            sum(bool(member.write(line)) for line in dump_rows(model)) - 1
                        )
            for folder in _FOLDERS:
                for stored in (settings.PACELINE_HOME / folder).rglob("*"):
                    with contextlib.suppress(FileNotFoundError):  # it has just expired
                        if stored.is_file():
                            archive.write(
                                stored, f"files/{stored.relative_to(settings.PACELINE_HOME)}"
                            )
            manifest = {"format": FORMAT_VERSION, "migrations": applied, "rows": counts}
            archive.writestr("manifest.json", json.dumps(manifest))
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    return counts


def load_backup(path: Path) -> dict[str, int]:
    """Restore a backup at its own migrations, and return row counts. The caller migrates on."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(archive)
            _require_unused()
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")
            _drop_tables()
            _load_files(archive)
            return _load_tables(archive, manifest)
    except OSError as error:
        raise UsageError(f"cannot restore {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError) as error:
        raise UsageError(f"{path} is not a whole backup of Paceline: {error}") from None
    except DatabaseError as error:
        raise UsageError(
            f"the database did not take the backup: {' '.join(str(error).split())}"
        ) from None


@contextlib.contextmanager
def _snapshot() -> Iterator[None]:
    """A read transaction that sees all tables at one moment, and blocks no writer."""
    is_postgresql = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        cursor.execute(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if is_postgresql else "BEGIN DEFERRED"
        )
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _read_manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    manifest = dict(json.loads(archive.read("manifest.json")))
    known = MigrationExecutor(connection).loader.graph.nodes
    if manifest["format"] > FORMAT_VERSION or any(
        tuple(each) not in known for each in manifest["migrations"]
    ):
        raise UsageError("a newer Paceline wrote this backup; upgrade first")
    return manifest


def _require_unused() -> None:
    if is_in_use():
        raise UsageError(
            "this installation is in use (it has a project, worker or account), and nothing was "
            "changed; restore into a new PACELINE_HOME or an empty DATABASE_URL"
        )


def _drop_tables() -> None:
    ours = {*tables(apps), MigrationRecorder.Migration._meta.db_table}
    with connection.schema_editor() as editor:
        for name in ours & set(connection.introspection.table_names()):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(name)})


def _load_tables(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> dict[str, int]:
    executor, counts = MigrationExecutor(connection), {}
    applied = [(app, name) for app, name in manifest["migrations"]]
    graph = executor.loader.graph
    newest = [
        key
        for key in applied
        if not any(c.key in applied and c[0] == key[0] for c in graph.node_map[key].children)
    ]
    models = tables(executor.migrate(newest).apps)
    with transaction.atomic(), connection.cursor() as cursor:
        for name, expected in manifest["rows"].items():
            with archive.open(f"tables/{name}.jsonl") as member:
                counts[name] = load_rows(models[name], member)
            if counts[name] != expected:
                raise ValueError(f"{name} has {counts[name]} of {expected} rows")
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
    return counts


def _load_files(archive: zipfile.ZipFile) -> None:
    for member in archive.infolist():
        parts = PurePosixPath(member.filename).parts
        if parts[0] == "files" and len(parts) > 2 and parts[1] in _FOLDERS and ".." not in parts:
            target = settings.PACELINE_HOME.joinpath(*parts[1:])
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)

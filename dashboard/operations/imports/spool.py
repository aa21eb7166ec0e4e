"""Holds the rows of `uploaded` until their upload is stored."""

import sqlite3

from dashboard.operations.imports.files import ExportFile
from dashboard.operations.imports.upload_rows import UploadedRow

Rows = list[tuple[int, UploadedRow]]  # with their lines


class ResultSpool:
    """A ResultSpool sorts `uploaded` by upload, on the disk, since uploads' rows interleave."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a temporary file
        self._db.execute("CREATE TABLE results (upload, sha, line, row)")
        self._db.execute("CREATE INDEX by_upload ON results (upload, sha)")
        self.uploads: set[int] = set()
        self.by_series: dict[int, tuple[int, UploadedRow]] = {}  # one row of each

    def fill(self, file: ExportFile) -> None:
        for line, row in file.rows(UploadedRow):
            cells = row.upload, row.commit, line, row.model_dump_json(by_alias=True)
            self._db.execute("INSERT INTO results VALUES (?, ?, ?, ?)", cells)
            self.uploads.add(row.upload)
            self.by_series.setdefault(row.series.id, (line, row))

    def rows(self, upload: int, sha: str | None = None) -> Rows:
        query = "SELECT line, row FROM results WHERE upload = ?" + " AND sha = ?" * bool(sha)
        found = self._db.execute(f"{query} ORDER BY line", [upload, sha] if sha else [upload])
        return [(line, UploadedRow.model_validate_json(row)) for line, row in found]

    def close(self) -> None:
        self._db.close()

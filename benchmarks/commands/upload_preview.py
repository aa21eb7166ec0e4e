"""Prints what `paceline upload --dry-run` finds."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from benchmarks.formats.readings import Parsed
from benchmarks.formats.summary import PlannedSeries, UploadPreview, merged, plan_series
from benchmarks.reports import figures
from benchmarks.words import counted

_HEADINGS = ["Metric", "Unit", "Better", "Results", "Last value", "Case"]


def preview_alone(parsed: Parsed, framework: str | None, device: str | None) -> UploadPreview:
    """A preview without a server, which knows neither the stored series nor the commits."""
    readings = defaultdict(list)
    for each in parsed.readings:
        readings[each.series_key].append(each)
    series = merged(
        plan_series(own, own[0].framework or framework or "", device or own[0].device or "")
        for own in readings.values()
    )
    commits = {each.commit for each in parsed.readings} - {None}
    return UploadPreview(parsed.format, len(parsed.readings), len(commits), series, parsed.notes)


def show_previews(name: str, parts: Sequence[UploadPreview], *, as_json: bool) -> None:
    series = merged(each for part in parts for each in part.series)
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    formats = ", ".join(dict.fromkeys(part.format for part in parts))
    results, commits = sum(part.results for part in parts), max(part.commits for part in parts)
    if as_json:
        print(json.dumps(asdict(UploadPreview(formats, results, commits, series, notes))))
        return
    where = f"in {len(parts)} parts" if len(parts) > 1 else f"at {counted(commits, 'commit')}"
    print(f"{name} ({formats}): {counted(results, 'result')} of {len(series):,} series, {where}.")
    rows = [_HEADINGS, *map(_cells, series)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("".join(each if each.isprintable() else " " for each in f"  {line}").rstrip())
    print(*(f"  note: {note}\n" for note in notes), "Nothing was stored.", sep="")


def _cells(series: PlannedSeries) -> list[str]:
    about = ", ".join(filter(None, [series.framework, series.device, "new" * bool(series.new)]))
    return [
        series.metric,
        series.unit or "none",
        series.better + " (a guess)" * series.is_guessed,
        f"{series.results:,}" + f" ({series.broken:,} broken)" * bool(series.broken),
        figures.quantity(series.value, series.unit),
        series.case + f" ({about})" * bool(about),
    ]

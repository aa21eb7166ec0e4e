"""Plants changes in a copy of real OneFlow, and checks what `paceline compare` makes of each.

Run it with the interpreter that has OneFlow: python -m tools.planted_changes --python PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_ADAMW, _GRAPH = "python/oneflow/nn/optimizer/adamw.py", "python/oneflow/nn/graph/graph.py"
_LINEAR = "python/oneflow/nn/modules/linear.py"
_ONE_CASE = ["--case", "resnet50/2x3x64x64"]
_Edit = tuple[str, str, str]  # a file, a line's start, and the code to put before that line


def _in_adamw(code: str) -> _Edit:
    return _ADAMW, 'self._state["step"] += 1', code


def _in_graph(code: str) -> _Edit:
    return _GRAPH, "return self.__run(", code


@dataclass(frozen=True)
class PlantedChange:
    edits: list[_Edit]
    options: list[str]
    holds: Callable[[Any], bool]


def _verdicts(result: Any) -> set[str]:
    return {case["verdict"] for case in result["cases"]} - {"skipped"}


def _only_adamw_is_slower(result: Any) -> bool:
    slower = [case["name"] for case in result["cases"] if case["verdict"] == "slower"]
    return slower == ["optimizer/adamw-resnet50x16"] and not result["not_run"]


_SLOW_ADAMW, _SLOW_GRAPH = _in_adamw("sum(range(200_000))"), _in_graph("sum(range(3_000_000))")
PLANTED = {
    "default-suites": PlantedChange(
        [_SLOW_ADAMW, _SLOW_GRAPH],
        ["--budget-minutes", "0.1"],
        lambda result: len(result["cases"]) == 13 and result["not_run"] == [_GRAPH, _ADAMW],
    ),
    "slow-adamw": PlantedChange([_SLOW_ADAMW], ["--suite", "optimizer"], _only_adamw_is_slower),
    "slow-graph": PlantedChange(
        [_SLOW_GRAPH],
        ["--suite", "graph"],
        lambda result: _verdicts(result) == {"slower"} and not result["not_run"],
    ),
    "harmless-adamw": PlantedChange(
        [_in_adamw("unused = None")],
        ["--suite", "optimizer"],
        lambda result: _verdicts(result) == {"unchanged"} and not result["not_run"],
    ),
    "harmless-graph": PlantedChange(
        [_in_graph("unused = None")],
        ["--suite", "graph"],
        lambda result: _verdicts(result) == {"unchanged"} and not result["not_run"],
    ),
    "wrong-gradient": PlantedChange(
        [(_LINEAR, "res = flow._C.matmul(", "x = x * 1.5 - x.detach() * 0.5")],
        _ONE_CASE,
        lambda result: "gradients" in result["cases"][0]["different_work"],
    ),
    "skipped-work": PlantedChange(
        [(_LINEAR, "res = flow._C.matmul(", "x = x.detach()")],
        _ONE_CASE,
        lambda result: all(result["cases"][0][k] for k in ("different_work", "dropped_operators")),
    ),
    "leak": PlantedChange(
        [
            (
                _LINEAR,
                "res = flow._C.matmul(",
                "vars(self).setdefault('kept', []).append(x.numpy() + 0)",
            )
        ],
        _ONE_CASE,
        lambda result: result["cases"][0]["leak_bytes"] > 0,
    ),
}


def _copy(package: Path, tree: Path, edits: list[_Edit], python: str) -> None:
    """A tree like OneFlow's repository, with copies of the Python files and links to the rest."""

    def copy_or_link(source: str, target: str) -> object:
        return (shutil.copy if source.endswith(".py") else os.symlink)(source, target)

    unwanted = shutil.ignore_patterns("__pycache__", "include")
    shutil.copytree(package, tree / "python/oneflow", ignore=unwanted, copy_function=copy_or_link)
    for libraries in ("oneflow.libs", "nvidia"):  # it looks for them beside itself
        (tree / "python" / libraries).symlink_to(package.with_name(libraries))
    for name, start, code in edits:
        lines = (tree / name).read_text().splitlines(keepends=True)
        at = next(at for at, line in enumerate(lines) if line.lstrip().startswith(start))
        lines.insert(at, lines[at][: lines[at].index(start)] + code + "\n")
        (tree / name).write_text("".join(lines))
    subprocess.run([python, "-m", "compileall", "-qq", str(tree / "python/oneflow")], check=True)


def _try(name: str, package: Path, python: str) -> bool:
    planted = PLANTED[name]
    with tempfile.TemporaryDirectory() as folder:
        base, head, config = (Path(folder, each) for each in ("base", "head", "oneflow.toml"))
        _copy(package, base, [], python)
        _copy(package, head, planted.edits, python)
        subject = f'[subject]\nframework = "oneflow"\npython = {json.dumps(python)}'
        config.write_text(f'name = "oneflow"\nrepository = "."\n{subject}')
        command = [sys.executable, "-m", "benchmarks", "compare", "--json", "--config", str(config)]
        started = time.monotonic()
        done = subprocess.run(
            [*command, "--base", str(base), "--head", str(head), *planted.options],
            stdout=subprocess.PIPE,
        )
    result = json.loads(done.stdout)
    holds = planted.holds(result)
    print(f"{name}: {'holds' if holds else 'FAILS'}, {time.monotonic() - started:.0f} s")
    for case in result["cases"] if len(result["cases"]) < 13 else []:
        change = "" if case["change"] is None else f"{case['change']:+.1%} in {case['launches']}"
        print(f"  {case['name']}: {case['verdict']} {change}", *case["remarks"], sep="; ")
    print(
        *(f"  {each['path']}: {each['extent']}" for each in result["reach"]), sep="\n", flush=True
    )
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="an interpreter that has OneFlow 0.9")
    parser.add_argument("--only", action="append", choices=PLANTED, help="repeatable")
    args = parser.parse_args()
    find = "import importlib.util as u; print(u.find_spec('oneflow').origin)"
    package = Path(subprocess.check_output([args.python, "-c", find], text=True).strip()).parent
    results = [_try(name, package, args.python) for name in args.only or PLANTED]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())

"""Entry point of a measured process.

It is started by path and loads its package under a private name, because the framework under
test may have a `benchmarks` package of its own.
"""

import importlib
import importlib.util
import json
import sys
from pathlib import Path

PACKAGE = "_paceline_child"


def main() -> None:
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(PACKAGE, folder / "__init__.py")
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(PACKAGE + ".session").serve(json.loads(sys.argv[1]))


if __name__ == "__main__":
    main()

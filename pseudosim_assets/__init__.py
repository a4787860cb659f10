"""Assets, jobs and the command line: a thin layer over the `pseudosim` engine."""

from pathlib import Path

_root = Path(__file__).parent.parent
if (_root / "workspace.yaml").is_file():  # in a checkout, `resources/` and `sensors/` lie beside this package
    __path__.append(str(_root))

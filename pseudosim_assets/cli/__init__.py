"""The command line. Each module registers its commands, and imports what is heavy inside them."""

import pkgutil
import sys
from importlib import import_module

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import app
from pseudosim_assets.cli.output import note

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def main() -> None:
    try:
        app(prog_name="pseudosim")
    except (InputError, OSError) as error:
        note(f"Error: {error}", "red")
        sys.exit(1)

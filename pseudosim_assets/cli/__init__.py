"""The command line. Each module registers its commands, and imports what is heavy inside them."""

import gc
import pkgutil
import sys
from importlib import import_module

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import METHOD_PANEL, app
from pseudosim_assets.cli.output import note

_PANELS = {
    "Evaluate": ("demo", "add", "run", "status", "config", "remove"),
    "Look at results": ("report", "explain", "sql", "hard", "ui", "ply"),
    "NAVSIM's files": ("score", "export", "label"),
    METHOD_PANEL: ("town",),
}
_LISTED = {name: panel for panel, names in _PANELS.items() for name in names}

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
_commands = {getattr(command.callback, "__name__", ""): command for command in app.registered_commands}
for _name, _panel in _LISTED.items():
    _commands[_name].rich_help_panel = _panel
app.registered_commands = [_commands[name] for name in _LISTED | _commands]


def main() -> None:
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    try:
        app(prog_name="pseudosim")
    except (InputError, OSError) as error:
        note(f"Error: {error}", "red")
        sys.exit(1)
    finally:
        gc.freeze()  # or Python would collect them all before it exits

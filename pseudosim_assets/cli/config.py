"""`config`."""

import json
from typing import Annotated

import typer

from pseudosim.errors import InputError
from pseudosim_assets.cli.app import DEFAULT_HOME, HomeOption, JsonOption, app
from pseudosim_assets.cli.output import print_json, say


@app.command(context_settings={"ignore_unknown_options": True})  # so that -1 is a value
def config(
    key: Annotated[str, typer.Argument(help="Such as scoring.variance. A section, or nothing, lists its keys.")] = "",
    value: Annotated[str | None, typer.Argument(help="The new value.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Read or set pseudosim.toml in the home."""
    from pseudosim_assets.resources.home import Home, absolute
    from pseudosim_assets.resources.settings import flattened, read_settings, unknown_key, write_setting

    if value is not None:
        write_setting(Home.create(home), key, value)
    settings = flattened(read_settings(Home(absolute(home))))
    section = {name: held for name, held in settings.items() if not key or name.startswith(f"{key}.")}
    if key not in settings and not section:
        raise InputError(unknown_key(key))
    if as_json:
        print_json(settings.get(key, section))
    elif key in settings:
        say(settings[key] if isinstance(settings[key], str) else json.dumps(settings[key]))
    else:
        say("\n".join(f"{name} = {json.dumps(held)}" for name, held in section.items()))

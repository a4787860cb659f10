"""Why a drive cannot be reconstructed."""

from pathlib import Path

from pseudosim.errors import InputError


class Unusable(InputError):
    """The scene is filtered. `picture` is the offending image, where there is one."""

    def __init__(self, reason: str, picture: Path | None = None) -> None:
        super().__init__(reason)
        self.reason, self.picture = reason, picture

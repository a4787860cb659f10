"""What both studies need before they gather evidence: trained planners and a motion library."""

from collections.abc import Iterable, Sequence

from pseudosim.threads import available
from pseudosim_assets.inputs import library, models
from pseudosim_assets.inputs.catalog import LogEntry
from pseudosim_assets.outcome import Progress
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.settings import Settings
from pseudosim_assets.resources.store import PENDING


def train_missing(wanted: Iterable[models.Model], settings: Settings, memo: Memo, progress: Progress) -> int:
    """Gives the number of models that needed it."""
    if untrained := [model for model in wanted if model.cause(memo)]:
        models.build(untrained, settings.compute.workers or available(), progress)
    return len(untrained)


def built_library(home: Home, source: str, logs: Sequence[LogEntry], memo: Memo, progress: Progress) -> str:
    """Gives its version."""
    if library.version(home, source, memo).startswith(PENDING):
        with progress.working("Harvesting motions"):
            library.build(library.harvest_of(home, source, logs))
    return library.version(home, source, memo)

"""One look at a home and its sources: what there is to compute, and the state of each result."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from pseudosim.errors import InputError
from pseudosim_assets import library
from pseudosim_assets.catalog import Catalog, LogEntry
from pseudosim_assets.outcome import Progress, Request
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.settings import read_settings
from pseudosim_assets.resources.store import WHOLE, DamagedError, Part, read_record
from pseudosim_assets.roster import roster
from pseudosim_assets.stages import STAGES
from pseudosim_assets.state import DAMAGED, NEW, PENDING, SceneState, Setup

LEADERBOARD = "leaderboard"
ASSETS = ("scenes", library.ASSET, *list(STAGES)[1:], LEADERBOARD)
RETRY = "failed plans are tried again"


@dataclass
class Tally:
    """One asset's state, in scenes."""

    fresh: int = 0
    stale: int = 0
    missing: int = 0
    causes: Counter[str] = field(default_factory=Counter)

    @property
    def why(self) -> str:
        return "; ".join(f"{cause} ({scenes})" for cause, scenes in self.causes.most_common())

    def count(self, cause: str | None, exists: bool, scenes: int = 1) -> None:
        if cause is None:
            self.fresh += scenes
            return
        self.stale += scenes * exists
        self.missing += scenes * (not exists)
        self.causes[cause] += scenes


def open_memo(home: Home) -> Memo:
    return Memo(home.root / "cache" / "memo")


class Survey:
    def __init__(self, home: Home, request: Request | None = None, progress: Progress | None = None) -> None:
        self.home, self.request, self.progress = home, request or Request(), progress or Progress()
        self.memo = open_memo(home)
        settings = read_settings(home)
        logs, unreadable = Catalog(home, self.memo, self.progress, settings.scenes.every).everything()
        planners, unloadable = roster(home, self.memo)
        self.failures = unreadable + unloadable
        self._check_scenes(logs)
        filmed = frozenset(log.source for log in logs if log.sensor_folders)
        sources = dict.fromkeys(log.source for log in logs if log.scenes and not log.scenes[0].official)
        libraries = {source: library.version(home, source, self.memo) for source in sources}
        self.setup = Setup(home, settings, planners, libraries, filmed)
        self.logs = [self._with_cameras(log) for log in logs]
        self.memo.save()

    def states(self, only: Collection[str] = ()) -> Iterator[SceneState]:
        """Read anew each time, so that memory does not grow with the number of scenes."""
        wanted = set(only)
        for log in self.logs:
            for entry in log.scenes:
                if not wanted or entry.id in wanted:
                    yield SceneState(self.setup, log, entry, self.memo)

    def state(self, scene: str) -> SceneState:
        self._check_scenes(self.logs, [scene])
        return next(self.states([scene]))

    def scenes_in(self, source: str) -> int:
        return sum(len(log.scenes) for log in self.logs if log.source == source)

    def leaderboard(self) -> Part | None:
        """Its record, if it and the warehouse are whole."""
        try:
            record = read_record(self.home.result(LEADERBOARD, "all"), self.memo)
        except DamagedError:
            return None
        whole = record and record[WHOLE].folders == {self.home.warehouse.name: self.memo.content(self.home.warehouse)}
        return record[WHOLE] if record and whole else None

    def tallies(self) -> dict[str, Tally]:
        tallies = {asset: Tally() for asset in ASSETS}
        for source, version in self.setup.libraries.items():
            cause = version.removeprefix(PENDING) if version.startswith(PENDING) else None
            tallies[library.ASSET].count(
                cause, self.home.result(library.ASSET, source).exists(), self.scenes_in(source)
            )
        board, ever_published = self.leaderboard(), self.home.result(LEADERBOARD, "all").exists()
        published = dict(board.facts["scenes"]) if board else {}
        for state in self.states():
            verdicts = {asset: state.verdict(asset) for asset in state.stages}
            for asset, verdict in verdicts.items():
                cause = verdict.cause or (RETRY if state.failed_parts(asset) else None)
                tallies[asset].count(cause, verdict.stored is not None or verdict.damaged)
            shown = published.pop(state.id, None)
            cause = next((verdict.cause for verdict in verdicts.values() if verdict.cause), None)
            if cause is None and shown != published_version(state):
                cause = "results changed" if board else DAMAGED if ever_published else NEW
            tallies[LEADERBOARD].count(cause, shown is not None or (ever_published and not board))
        if published:
            tallies[LEADERBOARD].count("scenes were removed", True, len(published))
        self.memo.save(drop_unused=True)
        return tallies

    def _check_scenes(self, logs: list[LogEntry], scenes: Collection[str] | None = None) -> None:
        wanted = set(self.request.scenes if scenes is None else scenes)
        if unknown := wanted.difference(scene.id for log in logs for scene in log.scenes):
            raise InputError(
                f"No source has the scene {', '.join(sorted(unknown)[:5])}. "
                '`pseudosim sql "select scene from scenes"` lists those that have run.'
            )

    def _with_cameras(self, log: LogEntry) -> LogEntry:
        """A scene is rendered if a camera planner or the request needs that, and from then on."""
        watched = log.source in self.setup.filmed and any(planner.cameras for planner in self.setup.planners)
        asked, only = self.request.cameras, set(self.request.scenes)
        scenes = tuple(
            replace(scene, cameras=True)
            if not scene.official
            and (
                watched
                or (asked and (not only or scene.id in only))
                or self.home.result("reconstructions", scene.id).exists()
            )
            else scene
            for scene in log.scenes
        )
        if not watched and not any(scene.cameras for scene in scenes):
            return log
        folders = self.progress.track(f"Checking the images of {log.handle.name}", log.sensor_folders)
        return replace(log, scenes=scenes, sensors=digest([self.memo.content(folder) for folder in folders]))


def asset_version(state: SceneState, asset: str) -> str:
    return digest(state.reason_before(asset), [part.version for part in state.verdict(asset).fresh_parts.values()])


def published_version(state: SceneState) -> str | None:
    """Of the scene's rows in the warehouse; None if it has none."""
    if not state.verdict("scenes").fresh:
        return None
    return digest(state.kept, [asset_version(state, asset) for asset in state.stages])

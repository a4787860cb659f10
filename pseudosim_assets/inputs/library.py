"""The asset `motion_library`: built once per source, so that a new log never changes an existing bank."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from pseudosim.datasets.dataset import LogHandle
from pseudosim_assets.inputs.catalog import LogEntry
from pseudosim_assets.resources import store
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.store import DAMAGED, NEW, PENDING, WHOLE, DamagedError, Stored

if TYPE_CHECKING:
    from pseudosim.starts.library import MotionLibrary

ASSET = "motion_library"
_INPUTS = {"the logic of motion_library": "1"}
_MOST_LOGS = 64  # so that a bank costs the same in a source of any size


class Harvest(NamedTuple):
    home: Home
    source: str
    logs: list[LogHandle]


def version(home: Home, source: str, memo: Memo) -> str:
    try:
        record = store.read_record(home.result(ASSET, source), memo)
    except DamagedError:
        return PENDING + DAMAGED
    if record is None:
        return PENDING + NEW
    return record[WHOLE].version if record[WHOLE].inputs == _INPUTS else f"{PENDING}the logic of {ASSET} changed"


def facts(home: Home, source: str, memo: Memo) -> dict[str, int]:
    record = store.read_record(home.result(ASSET, source), memo)
    return record[WHOLE].facts if record else {}


def harvest_of(home: Home, source: str, logs: Sequence[LogEntry]) -> Harvest:
    """The order of the logs' digests is a fair draw that does not depend on their names."""
    readable = sorted((log for log in logs if log.source == source and not log.error), key=lambda log: log.digest)
    return Harvest(home, source, [log.handle for log in readable[:_MOST_LOGS]])


def build(task: Harvest) -> str:
    from pseudosim.starts.library import MotionLibrary, harvest

    table = MotionLibrary.merged(harvest(handle.read()) for handle in task.logs).to_table()
    part = store.make_part(_INPUTS, table, {"logs": len(task.logs), "motions": len(table)}, {})
    store.write(task.home.result(ASSET, task.source), {WHOLE: part}, {WHOLE: table}, {})
    return task.source


@lru_cache(maxsize=2)
def load(home: Home, source: str, _version: str) -> "MotionLibrary":
    from pseudosim.starts.library import MotionLibrary

    return MotionLibrary.from_table(Stored(home.result(ASSET, source)).tables()[WHOLE])

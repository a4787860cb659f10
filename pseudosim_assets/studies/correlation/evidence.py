"""Collects a study's evidence: a file per shard of scenes, with a part per planner."""

import sys
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from pseudosim.starts.grid import Grid
from pseudosim_assets.inputs import library
from pseudosim_assets.resources import store
from pseudosim_assets.resources.files import digest
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.store import WHOLE, DamagedError, Inputs, Record, Stored
from pseudosim_assets.studies.correlation.design import Entrant, Shard

if TYPE_CHECKING:
    from pseudosim.planners.base import Planner

EVIDENCE = "study_evidence"
_LOGIC = "1"  # raise it whenever scores, banks, the closed loop or a built-in planner change


@dataclass(frozen=True)
class Task:
    home: Home
    study: str
    shard: Shard
    source: str  # of the motion library
    library: str  # its version
    grid: Grid
    entrants: Sequence[Entrant]

    @property
    def path(self) -> Path:
        return self.home.result(EVIDENCE, self.study).with_suffix("") / f"{self.shard.key}.parquet"

    @property
    def wanted(self) -> dict[str, Inputs]:
        """The part `WHOLE` lists the scenes that were filtered."""
        banks = {"logic": _LOGIC, "library": self.library, "grid": digest(self.grid)}
        return {WHOLE: banks, **{entrant.name: banks | {"planner": entrant.key} for entrant in self.entrants}}

    def fresh(self, memo: Memo) -> Record:
        with suppress(DamagedError):
            stored, wanted = store.read_record(self.path, memo) or {}, self.wanted
            return {name: part for name, part in stored.items() if part.inputs == wanted.get(name)}
        return {}

    def is_done(self, memo: Memo) -> bool:
        """A planner's failures are tried again."""
        fresh = self.fresh(memo)
        return len(fresh) == len(self.wanted) and not any(part.facts.get("failures") for part in fresh.values())


def gather_shard(task: Task) -> int:
    """Measures the planners that the shard lacks. Gives its number of scenes."""
    from pseudosim.starts.bank import build_bank
    from pseudosim.studies.evidence import Subject, failures, gather

    motions, read = library.load(task.home, task.source, task.library), lru_cache(lambda handle: handle.read())
    subjects, filtered = [], []
    for handle, _, token in task.shard.picks:
        log = read(handle)
        bank = build_bank(log, token, motions, task.grid)
        if bank.reason:
            filtered.append(bank.reason)
        else:
            subjects.append(Subject(log, log.scene(token), bank))
    record = {name: part for name, part in task.fresh(Memo()).items() if not part.facts.get("failures")}
    tables = {name: table for name, table in Stored(task.path).tables().items() if name in record} if record else {}
    nothing, wanted = pa.table({"log": pa.array([], pa.string())}), task.wanted
    with redirect_stdout(sys.stderr):  # a planner's prints are no part of the result
        missing = {entrant.name: _loaded(entrant) for entrant in task.entrants if entrant.name not in record}
        gathered = gather(subjects, missing) if subjects and missing else dict.fromkeys(missing, nothing)
    for name, table in gathered.items():
        facts = {"failures": failures(table) if subjects else 0}
        tables[name], record[name] = table, store.make_part(wanted[name], table, facts, {})
    tables[WHOLE], record[WHOLE] = nothing, store.make_part(wanted[WHOLE], nothing, {"filtered": filtered}, {})
    store.write(task.path, record, tables, {})
    return len(task.shard.picks)


def release() -> None:
    _loaded.cache_clear()


@lru_cache(maxsize=256)
def _loaded(entrant: Entrant) -> "Planner":
    from pseudosim.planners.loading import load_planner

    with chdir(entrant.located.directory):
        return load_planner(entrant.located.spec)

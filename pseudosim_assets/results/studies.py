"""Finished studies: a file each, with a part per warehouse table. A study runs on request, and stays until the next."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from pseudosim.files import write_whole
from pseudosim_assets.inputs.catalog import LogEntry
from pseudosim_assets.resources import store
from pseudosim_assets.resources.files import digest, slug
from pseudosim_assets.resources.home import Home
from pseudosim_assets.resources.memo import Memo
from pseudosim_assets.resources.settings import Settings
from pseudosim_assets.resources.store import WHOLE, DamagedError, Inputs, Part, Stored
from pseudosim_assets.results.study_tables import TABLES

Rows = Sequence[Mapping[str, Any]]
_LOGS = "a log"


class Finished(NamedTuple):
    asset: str
    name: str
    part: Part  # its facts hold `study`, `source`, `scenes`, `request` and `summary`


def inputs_of(settings: Settings, sections: Sequence[str], source: str | None, logs: Sequence[LogEntry]) -> Inputs:
    """What `status` can compare without running the study."""
    inputs = {section: digest(getattr(settings, section)) for section in sections}
    if source is not None:
        inputs[_LOGS] = digest([(log.handle.name, log.digest) for log in logs if log.source == source])
    return inputs


def why_stale(study: Finished, settings: Settings, logs: Sequence[LogEntry]) -> str | None:
    stored = study.part.inputs
    now = inputs_of(settings, [name for name in stored if name != _LOGS], study.part.facts["source"], logs)
    changed = next((name for name in now if now[name] != stored[name]), None)
    return changed and f"{changed if changed == _LOGS else f'a setting in {changed}'} changed since {study.name} ran"


def page_path(home: Home, asset: str, name: str) -> Path:
    return home.root / "studies" / f"{asset.removesuffix('_reports')}-{slug(name)}.html"


def save(
    home: Home, asset: str, inputs: Inputs, facts: dict[str, Any], rows: Mapping[str, Rows], page: str
) -> Finished:
    tables = {name: pa.Table.from_pylist(rows[name], schema) for name, schema in TABLES[asset].items()}
    record = {name: store.make_part({}, table, {}, {}) for name, table in tables.items()}
    contents = {"tables": digest([part.version for part in record.values()])}
    record[WHOLE] = store.make_part(inputs, pa.table({}), facts | contents, {})
    write_whole(page_path(home, asset, facts["study"]), page.encode())
    store.write(home.result(asset, facts["study"]), record, tables, {})
    return Finished(asset, facts["study"], record[WHOLE])


def finished(home: Home, memo: Memo) -> Iterator[Finished]:
    """A damaged one counts as never run."""
    for asset in TABLES:
        for path in sorted((home.store / asset).glob("[!.]*.parquet")):
            with suppress(DamagedError):
                if record := store.read_record(path, memo):
                    yield Finished(asset, record[WHOLE].facts["study"], record[WHOLE])


def find(home: Home, memo: Memo, asset: str, name: str) -> Finished | None:
    return next((study for study in finished(home, memo) if (study.asset, study.name) == (asset, name)), None)


def tables_of(home: Home, study: Finished) -> dict[str, pa.Table]:
    stored = Stored(home.result(study.asset, study.name)).tables()
    return {name: stored[name].select(schema.names) for name, schema in TABLES[study.asset].items()}

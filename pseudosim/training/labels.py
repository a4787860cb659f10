"""Scores a trajectory vocabulary in every scene of a split, into Parquet. A stopped job resumes."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from pyarrow import parquet

from pseudosim.datasets.checks import reading
from pseudosim.errors import InputError
from pseudosim.files import write_whole
from pseudosim.metrics.protocols import protocol_named
from pseudosim.plans import as_plans, check_values
from pseudosim.processes import across
from pseudosim.threads import available
from pseudosim.training.batch import OUTPUTS, score_scenes
from pseudosim.training.sources import Selection, select

FORMAT = 1
PLANS_PER_PART = 1 << 20  # what a stop can lose per worker, and what it holds in memory


class Labelled(NamedTuple):
    scenes: int
    computed: int  # by this call
    plans: int


@dataclass(frozen=True)
class _Job:
    selection: Selection
    parts: dict[Path, list[str]]
    vocabulary: Path
    protocol: str
    traffic: str | None
    threads: int


def read_vocabulary(path: Path) -> np.ndarray:
    with reading(path, EOFError):
        plans = np.load(path, mmap_mode="r", allow_pickle=False)
    try:
        check_values(plans := as_plans(plans)[0])
    except InputError as fault:
        raise InputError(f"{path}: {fault}") from None
    if len(plans) == 0:
        raise InputError(f"{path} holds no plans.")
    return plans


def label(
    vocabulary: Path,
    out: Path,
    data: Path | str | None,
    split: Path | str | None = None,
    maps: Path | str | None = None,
    protocol: str = "navsim-v2",
    traffic: str | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], object] = lambda *_: None,
) -> Labelled:
    """`out` appears only when it is whole. Until then the finished parts lie in `<out>.partial/`."""
    plans = read_vocabulary(vocabulary)
    traffic = traffic or protocol_named(protocol).traffic
    selections = select(data, split, maps)
    total = sum(len(selection.tokens) for selection in selections)
    about = {"format": FORMAT, "protocol": protocol, "traffic": traffic, "pseudosim": version("pseudosim")}
    about["vocabulary"] = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(plans, np.float64).data)
    whole = json.dumps({**about, "scenes": _key([selection.key for selection in selections])}).encode()
    if out.exists():
        with reading(out, pa.ArrowException):
            if (parquet.read_schema(out).metadata or {}).get(b"pseudosim") != whole:
                raise InputError(f"{out} holds other labels. Delete it, or choose another --out.")
        return Labelled(total, 0, len(plans))

    folder, step = out.with_name(f"{out.name}.partial"), max(1, PLANS_PER_PART // len(plans))
    parts = [
        {
            folder / f"{_key([about, selection.key, first, step])}.parquet": selection.tokens[first : first + step]
            for first in range(0, len(selection.tokens), step)
        }
        for selection in selections
    ]
    wanted = [{path: tokens for path, tokens in of_log.items() if not _is_whole(path)} for of_log in parts]
    counts = [sum(map(len, of_log.values())) for of_log in wanted if of_log]
    cores = workers or available()
    processes = min(cores, len(counts)) if sum(counts) * len(plans) >= PLANS_PER_PART else 1
    jobs = [
        _Job(selection, of_log, vocabulary, protocol, traffic, cores // processes)
        for selection, of_log in zip(selections, wanted, strict=True)
        if of_log
    ]
    progress(done := total - sum(counts), total)
    for count, _ in zip(counts, across(_label_log, jobs, processes), strict=True):
        progress(done := done + count, total)
    _join([path for of_log in parts for path in of_log], folder / "whole", whole).replace(out)
    shutil.rmtree(folder)
    return Labelled(total, sum(counts), len(plans))


def _key(values: list[object]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(values).encode())


def _is_whole(part: Path) -> bool:
    try:
        return parquet.read_metadata(part).num_rows > 0
    except (OSError, pa.ArrowException):
        return False


def _label_log(job: _Job) -> None:
    log, plans = job.selection.handle.read(), read_vocabulary(job.vocabulary)
    for path, tokens in job.parts.items():
        scores = score_scenes([log.scene(token) for token in tokens], plans, job.protocol, job.traffic, job.threads)
        columns = {name: pa.FixedSizeListArray.from_arrays(scores[name].ravel(), len(plans)) for name in OUTPUTS}
        sink = pa.BufferOutputStream()
        parquet.write_table(
            pa.table({"token": tokens, "log": [log.name] * len(tokens), **columns}), sink, compression="zstd"
        )
        write_whole(path, sink.getvalue().to_pybytes())


def _join(parts: list[Path], target: Path, about: bytes) -> Path:
    schema = parquet.read_schema(parts[0]).with_metadata({"pseudosim": about})
    with parquet.ParquetWriter(target, schema, compression="zstd") as writer:
        for part in parts:
            writer.write_table(parquet.ParquetFile(part).read())
    return target

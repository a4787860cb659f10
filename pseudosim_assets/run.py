"""`run`: takes the home's lock and, if there is work, does it as a Dagster run."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import Timeout

from pseudosim.errors import InputError
from pseudosim_assets.outcome import Outcome, Progress, Request
from pseudosim_assets.resources.home import Home
from pseudosim_assets.survey import Survey
from pseudosim_assets.update.coordinator import has_work

__all__ = ["Request", "alone", "run"]


@contextmanager
def alone(home: Home, progress: Progress) -> Iterator[None]:
    lock = home.running()
    try:
        lock.acquire(blocking=False)
    except Timeout:
        with progress.working("Waiting for another run"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def run(home: Home, request: Request | None = None, progress: Progress | None = None) -> Outcome:
    """Workers are spawned, so a script that calls this needs `if __name__ == "__main__":`."""
    progress = progress or Progress()
    with alone(home, progress):
        survey = Survey(home, request, progress)
        if not home.registry().sources and not home.warehouse.exists():
            raise InputError("There are no logs yet. Register some with `pseudosim add PATH`.")
        if not has_work(survey):
            survey.remember_request()
            survey.memo.save(drop_unused=True)
            return Outcome(failed=survey.failures)
        from pseudosim_assets.embedded import update_in_dagster

        return update_in_dagster(survey)

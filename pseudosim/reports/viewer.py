"""What the scene viewer in a page needs to know of one account."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pseudosim.metrics.protocols import TERMS
from pseudosim.reports.account import Account
from pseudosim.reports.layers import starts_layer
from pseudosim.reports.pictures import view_of
from pseudosim.reports.rollout import paths_of, rollout_layer
from pseudosim.reports.svg import drawn
from pseudosim.reports.thumbnails import present_images, thumbnail
from pseudosim.reports.top_view import TopView

_PIXELS = 80e6  # in all of a page's camera images, which then take about 12 MB
_NARROWEST, _WIDEST = 192, 480


def viewer_data(account: Account, animated: bool) -> dict[str, Any]:
    """Each stage has one frame for all its observations, so that picking another start does not move the map."""
    first, *starts = account.judged
    frames = {1: view_of(account, [first]), 2: view_of(account, starts or [first])}
    corners = np.array([corner for frame in frames.values() for corner in (frame.low, frame.high)])
    whole = TopView(first.case.scene, first.case.scene.pose, corners.min(axis=0), corners.max(axis=0))
    observations = [
        {
            "title": judged.title,
            **{name: judged.scores[name] for name in ("stage", "start", "score")},
            "weight": judged.weight,
            "at": drawn(paths_of(judged, whole.origin))[0],
            "terms": [judged.scores[term] for term in TERMS],
            "findings": [(found.rule, str(found), found.forgiven) for found in judged.findings],
            "layer": rollout_layer(frames[judged.case.stage], judged, animated),
        }
        for judged in account.judged
    ]
    return {
        "scene": account.scene,
        **{name: account.final[name] for name in ("planner", "protocol", "score", "stage1", "stage2")},
        "summary": account.summary,
        "animated": animated,
        "map": whole.road + starts_layer(account.starts, account.weights),
        "frames": {
            stage: {"box": list(map(round, frame.box)), "scale": frame.scale} for stage, frame in frames.items()
        },
        "starts": [
            {"start": row["start"], "along": round(row["longitudinal_m"], 2), "left": round(row["lateral_m"], 2)}
            | ({} if row["accepted"] else {"reason": row["reason"]})
            for row in account.starts
        ],
        "observations": observations,
        "decisive": account.judged.index(account.decisive),
    }


def camera_data(accounts: Sequence[Account]) -> dict[str, dict[str, list[tuple[str, str]]]]:
    """By scene and start. The more images there are, the smaller they get, and then only the front three stay."""
    views = {
        (account.scene, judged.case.start): judged.case.scene.views for account in accounts for judged in account.judged
    }
    for most in (None, 3):
        images = {key: present_images(view, most) for key, view in views.items()}
        width = round((_PIXELS / max(1, sum(map(len, images.values()))) * 16 / 9) ** 0.5)
        if width >= _NARROWEST:
            break
    width = min(max(width, _NARROWEST), _WIDEST)
    data: dict[str, dict[str, list[tuple[str, str]]]] = {}
    for (scene, start), paths in images.items():
        shown = [(name, thumbnail(path, width)) for name, path in paths.items()]
        data.setdefault(scene, {})["real" if start is None else str(start)] = shown
    return data

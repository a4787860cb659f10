"""The official code on the scenes and plans that the group `scoring` took. It runs in the peer's interpreter."""

import gc
import json
import pickle
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

BATCH = 256  # their scorer's time grows in step with the batch, so the time of 8,192 is scaled from this


def report(feature, work, count=1, scale=1):
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    times = [(time.process_time() - cpu) * scale / count, (time.perf_counter() - wall) * scale / count]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(json.dumps([feature, "NAVSIM", [*times, peak]]), flush=True)
    gc.enable()
    return result


def main(folder: Path, shared: Path) -> None:
    sys.path.insert(0, str(shared / "golden"))
    from official_navsim import Official, sub_scores

    ours, plans = json.loads((folder / "scored.json").read_text()), np.load(folder / "plans.npy")
    official, tokens = Official(folder / "nuplan"), ours["tokens"]
    report("prepare a map's first scene", lambda: official.metric_cache(official.loader.tokens[0]))
    caches = report("prepare a scene", lambda: [official.metric_cache(token)[0] for token in tokens], len(tokens))

    packed = pickle.dumps(caches)  # scoring changes a cache, so each measurement gets fresh ones

    def singly(caches, traffic):
        policy = official.traffic[traffic]
        return [official.pdm_score(cache, plans[number], policy)[0] for number, cache in enumerate(caches)]

    def batched(caches, count):
        for cache in caches:
            references = np.array([official.reference_states(cache, plan) for plan in plans[:count]])
            states = official.simulator.simulate_proposals(references, cache.ego_state)
            road = cache.centerline, cache.route_lane_ids, cache.drivable_area_map, cache.map_parameters
            official.scorer.score_proposals(states, cache.observation, *road, None, cache.past_human_trajectory)

    rows = {"reactive": report("score 1, reactive", partial(singly, pickle.loads(packed), "reactive"), len(tokens))}
    rows["replay"] = singly(pickle.loads(packed), "replay")
    report("score 64, replay", partial(batched, pickle.loads(packed), 64), len(tokens))
    report("score 8,192, replay", partial(batched, pickle.loads(packed), BATCH), len(tokens), 8192 / BATCH)
    differences = [
        abs(value - own[name])
        for traffic, theirs in rows.items()
        for row, own in zip(theirs, ours[traffic], strict=True)
        for name, value in sub_scores(row).items()
    ]
    print(f"Sub-scores are within {max(differences):.0e} of NAVSIM's.", file=sys.stderr)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

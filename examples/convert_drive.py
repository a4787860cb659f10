"""Converts a drive from a made-up in-house format to an open log. Copy it, and change what it reads.

python examples/convert_drive.py examples/drive.json my-logs/first-drive
pseudosim add my-logs
"""

import json
import sys
from pathlib import Path

import numpy as np

from pseudosim.datasets.open_format.writer import LogWriter
from pseudosim.scene.poses import to_world
from pseudosim.scene.vehicle import Vehicle

OUR_CAR = Vehicle(front=3.8, rear=1.0, width=1.9, wheelbase=2.85, height=1.5)  # metres, from the rear axle
KINDS = {"Car": "vehicle", "Person": "pedestrian", "Bike": "bicycle", "Cone": "traffic_cone"}


def convert(source: Path, folder: Path) -> None:
    drive = json.loads(source.read_bytes())
    frames, lanes = drive["frames"], drive["lanes"]
    poses = np.array([frame["pose"] for frame in frames])
    sightings = [(frame, found) for frame in frames for found in frame["detections"]]
    # The source has its detections in the car's frame; a log has them in the world's.
    places = np.array([to_world(np.array(found["pose"]), np.array(frame["pose"])) for frame, found in sightings])

    with LogWriter(folder, OUR_CAR) as log:
        log.ego(time_s=[frame["stamp"] for frame in frames], x=poses[:, 0], y=poses[:, 1], heading=poses[:, 2])
        log.tracks(
            time_s=[frame["stamp"] for frame, _ in sightings],
            track=[found["id"] for _, found in sightings],
            kind=[KINDS[found["label"]] for _, found in sightings],
            x=places[:, 0],
            y=places[:, 1],
            heading=places[:, 2],
            length=[found["size"][0] for _, found in sightings],
            width=[found["size"][1] for _, found in sightings],
        )
        log.lanes(
            id=[lane["name"] for lane in lanes],
            centre=[lane["points"] for lane in lanes],
            width=3.6,
            successors=[lane["next"] for lane in lanes],
            junction=[lane["crossing"] for lane in lanes],
            speed_limit=[lane["kmh"] / 3.6 for lane in lanes],
        )


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))

"""A drive as the tables of the open log format."""

import numpy as np

from pseudosim.datasets.open_format.tracks import AXLE_HEIGHT
from pseudosim.datasets.open_format.writer import LogWriter
from pseudosim.datasets.town import curves
from pseudosim.datasets.town.network import Network
from pseudosim.datasets.town.streets import CROSSWALK, PAVEMENT_WIDTH, Control
from pseudosim.datasets.town.traffic import Drive
from pseudosim.scene.arrays import Floats, Ints
from pseudosim.scene.lights import Light
from pseudosim.scene.poses import rotate, to_local, to_world, wrap
from pseudosim.scene.tracks import Kind

LABEL_RANGE = 80.0


def body_poses(drive: Drive) -> Floats:
    """(T, 6): x, y, z, heading, pitch and roll. The body dives under braking and leans out of bends."""
    x, y, heading, _, _, forward, sideways = drive.ego.T
    return np.column_stack([x, y, np.full(len(x), AXLE_HEIGHT), heading, -0.003 * forward, 0.005 * sideways])


def write_drive(log: LogWriter, drive: Drive, times_us: Ints, recorded: Floats) -> None:
    """`recorded` stands in for `body_poses`. Boxes are measured from the vehicle, so they share its error."""
    x, y, z, heading, pitch, roll = recorded.T
    vx, vy, ax, ay = drive.ego[:, 3:].T
    log.ego(time_us=times_us, x=x, y=y, z=z, heading=wrap(heading), pitch=pitch, roll=roll, vx=vx, vy=vy, ax=ax, ay=ay)

    frame, track = np.nonzero(np.linalg.norm(drive.pose[..., :2] - drive.ego[:, None, :2], axis=-1) < LABEL_RANGE)
    pose = to_world(to_local(drive.pose[frame, track], drive.ego[frame, :3]), recorded[frame][:, [0, 1, 3]]).round(5)
    velocity = rotate(drive.velocity[frame, track], (heading - drive.ego[:, 2])[frame]).round(4)
    size = drive.size[track].round(3)
    log.tracks(
        time_us=times_us[frame],
        track=drive.ids.astype(object)[track],
        kind=np.array([kind.name.lower() for kind in Kind], object)[drive.kind[track]],
        x=pose[:, 0],
        y=pose[:, 1],
        z=size[:, 2] / 2 + (z - AXLE_HEIGHT)[frame].round(4),
        heading=pose[:, 2],
        length=size[:, 0],
        width=size[:, 1],
        height=size[:, 2],
        vx=velocity[:, 0],
        vy=velocity[:, 1],
    )

    lit = [lane for lane in drive.network.lanes if lane.signal >= 0]
    states = drive.signals[:, [lane.signal for lane in lit]]
    frame, which = np.nonzero(np.diff(states, axis=0, prepend=-1))
    if lit:
        names = [Light(state).name.lower() for state in states[frame, which]]
        log.lights(time_us=times_us[frame], lane=[lit[index].name for index in which], state=names)
    log.route(drive.route)


def write_map(log: LogWriter, network: Network) -> None:
    lanes = network.lanes
    log.lanes(
        id=[lane.name for lane in lanes],
        centre=[lane.centre[:, :2] for lane in lanes],
        left=[lane.left for lane in lanes],
        right=[lane.right for lane in lanes],
        successors=[[lanes[index].name for index in lane.successors] for lane in lanes],
        junction=[lane.junction is not None for lane in lanes],
        speed_limit=[lane.speed_limit for lane in lanes],
        block=[lane.block for lane in lanes],
        stop_line=[f"stop_line-{lane.way.index}" if lane.signal >= 0 else None for lane in lanes],
    )
    streets = network.streets
    areas = [("intersection", junction.index, junction.outline) for junction in streets.junctions]
    for way in streets.ways:
        areas.append(("carpark", way.index, curves.outline(way.spine, -way.profile.edge, -way.profile.kerb)))
        if way.index % 2 == 0:
            areas.append(("road_segment", way.index, curves.outline(way.spine, way.profile.kerb, -way.profile.kerb)))
    areas += [("walkway", index, curves.outline(kerb, 0, -PAVEMENT_WIDTH)) for index, kerb in enumerate(streets.kerbs)]
    for junction in streets.junctions:
        for arm, way in junction.entries.items():
            mouth, kerb = way.spine[[-1, -1]], way.profile.kerb
            if junction.has_crosswalks:
                crosswalk = curves.outline(curves.ahead(mouth, np.array(CROSSWALK)), kerb, -kerb)
                areas.append(("crosswalk", way.index, crosswalk))
            if junction.control is Control.SIGNAL or junction.must_stop(arm):
                line = curves.outline(curves.ahead(mouth, np.array([-0.5, 0.0])), 0, -way.profile.edge)
                areas.append(("stop_line", way.index, line))
    kinds, numbers, rings = zip(*areas, strict=True)
    log.areas(id=[f"{kind}-{number}" for kind, number in zip(kinds, numbers, strict=True)], kind=kinds, geometry=rings)

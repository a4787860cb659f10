"""What can be chosen about the town's sensors."""

from dataclasses import dataclass

from pseudosim.errors import InputError

# NAVSIM's cameras: metres ahead of the rear axle, metres to its left, and degrees to the left of straight ahead.
MOUNTS = {
    "cam_f0": (1.67, 0.0, 0.0),
    "cam_l0": (1.65, 0.14, 55.0),
    "cam_l1": (1.30, 0.63, 111.0),
    "cam_l2": (-0.48, 0.54, 141.0),
    "cam_r0": (1.65, -0.14, -55.0),
    "cam_r1": (1.30, -0.63, -111.0),
    "cam_r2": (-0.48, -0.54, -141.0),
    "cam_b0": (-0.50, 0.0, 180.0),
}
TRIGGER_US = 50_000  # the cameras fire one after another, clockwise, within this time


@dataclass(frozen=True)
class SensorSettings:
    width: int = 480
    camera_hz: int = 6  # an even rate puts an image at every keyframe
    lidar_hz: int = 6  # 0 for none
    cameras: tuple[str, ...] = tuple(MOUNTS)
    errors: bool = True  # in the recorded poses, calibration and exposure

    def __post_init__(self) -> None:
        if not 32 <= self.width <= 1920:
            raise InputError(f"Images can be 32 to 1920 pixels wide, not {self.width}.")
        if not (2 <= self.camera_hz <= 20 and 0 <= self.lidar_hz <= 20):
            raise InputError(
                f"Cameras run at 2 to 20 Hz and the LiDAR at 0 to 20, not {self.camera_hz} and {self.lidar_hz}."
            )
        if not set(self.cameras) <= set(MOUNTS):
            raise InputError(f"The town's cameras are {', '.join(MOUNTS)}, not {', '.join(self.cameras)}.")

    @property
    def height(self) -> int:
        return round(self.width * 9 / 16)

    def captures(self, duration_us: int) -> list[tuple[str | None, int]]:
        """The camera, or None for the LiDAR, and the time from the log's start of every image and sweep."""
        clocks: list[tuple[str | None, int, float]] = [(None, self.lidar_hz, 0.0)] if self.lidar_hz else []
        clocks += [(name, self.camera_hz, -MOUNTS[name][2] % 360 / 360 * TRIGGER_US) for name in self.cameras]
        return [
            (name, int(tick * 1e6 / hertz + delay))
            for name, hertz, delay in clocks
            for tick in range(int((duration_us - delay) * hertz / 1e6) + 1)
        ]

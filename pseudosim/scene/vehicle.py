"""The ego's dimensions."""

from typing import NamedTuple


class Vehicle(NamedTuple):
    """Metres. `front` and `rear` are measured from the rear axle, which is where ego poses lie."""

    front: float
    rear: float
    width: float
    wheelbase: float
    height: float

    @property
    def length(self) -> float:
        return self.front + self.rear

    @property
    def centre(self) -> float:
        """How far the middle of the box lies ahead of the rear axle."""
        return (self.front - self.rear) / 2


PACIFICA = Vehicle(front=4.049, rear=1.127, width=2.297, wheelbase=3.089, height=1.777)  # nuPlan's

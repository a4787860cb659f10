"""The three architectures. Each turns situations into 16 poses, 0.5 s apart."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from pseudosim.planners.learned.atlas import Singles
from pseudosim.planners.learned.raster import CHANNELS, draw, raster_shape
from pseudosim.planners.learned.recipes import Recipe
from pseudosim.planners.learned.route_line import SEGMENTS
from pseudosim.planners.learned.situations import EGO_COLUMNS, HALF_LENGTH, SPEED, Situations
from pseudosim.scene.scene import FRAME_S, HORIZON

POSES = 2 * HORIZON


@contextmanager
def one_thread() -> Iterator[None]:
    """These networks are too small to gain from more, and the weights then do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def dense(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))))


class Storable(nn.Module):
    def load_arrays(self, arrays: Mapping[str, Singles]) -> None:
        self.load_state_dict({name: torch.tensor(arrays[name]) for name in self.state_dict()})


class Network(Storable):
    """As it stands, NAVSIM's ego-status MLP. The others add what they make of the world to the ego's status."""

    _EGO_UNITS = torch.tensor([3, 3, 1, 1, *[10, 1, 0.3] * 3, 1, 1, 1])
    _POSE_UNITS = torch.arange(1, POSES + 1)[:, None] * torch.tensor([2.0, 0.5, 0.05])

    def __init__(self, recipe: Recipe, features: int = 0) -> None:
        super().__init__()
        self.recipe = recipe
        self.head = dense(EGO_COLUMNS + features, *[recipe.head] * recipe.depth)
        self.output = nn.Linear(recipe.head, POSES * (2 if recipe.kinematic else 3))

    def encode(self, situations: Situations, ego: Tensor) -> list[Tensor]:
        return []

    def forward(self, situations: Situations) -> Tensor:
        """Erases from `situations` what the recipe may not see."""
        situations.hide_all_but(self.recipe.inputs)
        status = torch.from_numpy(situations.ego)
        ego = status / self._EGO_UNITS
        outputs = self.output(self.head(torch.cat([ego, *self.encode(situations, ego)], dim=1)))
        outputs = outputs.unflatten(1, (POSES, -1))
        return self._integrate(status[:, SPEED, None], outputs) if self.recipe.kinematic else outputs * self._POSE_UNITS

    def _integrate(self, speed: Tensor, outputs: Tensor) -> Tensor:
        # A plan never reverses, but in training a stopped one must still have a gradient.
        steps = FRAME_S * nn.functional.leaky_relu(speed + 3 * outputs[..., 0], 0.1 if self.training else 0.0)
        turns = steps.detach() * 0.03 * outputs[..., 1]
        headings = turns.cumsum(dim=1)
        chords = headings - turns / 2
        return torch.stack([(steps * chords.cos()).cumsum(dim=1), (steps * chords.sin()).cumsum(dim=1), headings], 2)


class PlanCnn(Network):
    def __init__(self, recipe: Recipe) -> None:
        patch, width = max(round(4 / recipe.cell_m), 1), recipe.width
        rows, columns = (-(-side // (2 * patch)) for side in raster_shape(recipe.cell_m))
        super().__init__(recipe, rows * columns * width)
        self.convolutions = nn.Sequential(
            nn.Conv2d(CHANNELS, width, patch, stride=patch),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def encode(self, situations: Situations, ego: Tensor) -> list[Tensor]:
        rasters = torch.from_numpy(draw(situations, self.recipe.cell_m)).permute(0, 3, 1, 2)
        return [self.convolutions(rasters).permute(0, 2, 3, 1).flatten(1)]


class Elements(nn.Module):
    """Codes for the first rows of one kind of box."""

    def __init__(self, rows: int, units: list[float], width: int) -> None:
        super().__init__()
        self.rows, self.units = rows, torch.tensor(units)
        self.lift = nn.Linear(len(units), width)

    def forward(self, boxes: Singles) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(boxes)[:, : self.rows]
        return self.lift(_squashed(rows / self.units)), rows[..., HALF_LENGTH] == 0


def _squashed(values: Tensor) -> Tensor:
    """Keeps small values apart without letting large ones drown them."""
    return values * (1 + values.abs()).rsqrt()


class UrbanDriver(Network):
    """The ego and its route form the only query of one attention layer over objects and the map."""

    _HEADS = 4
    _ROUTE_UNITS = torch.tensor([30, 2, 2, 0.3, 10, 10, 10, 1, 1, 1, 1])

    def __init__(self, recipe: Recipe) -> None:
        width = recipe.width
        super().__init__(recipe, (2 + self._HEADS) * width)
        self.route = dense(EGO_COLUMNS + SEGMENTS * len(self._ROUTE_UNITS), 2 * width)
        self.objects = Elements(16, [10, 2, 1, 0.5, 2, 1, 1, 1, 8, 1, 3, 1, 1.5], width)
        self.pieces = Elements(6, [10, 2, 1, 0.5, 4, 2], width)
        self.marks = Elements(4, [5, 2, 1, 1, 4, 1, 1], width)
        self.context = nn.Linear(EGO_COLUMNS, width)
        self.element = nn.Sequential(nn.ReLU(), *dense(width, width))
        self.query = nn.Linear(2 * width, self._HEADS * width)
        self.salience = nn.Parameter(torch.zeros(self._HEADS, width))

    def encode(self, situations: Situations, ego: Tensor) -> list[Tensor]:
        segments = _squashed(torch.from_numpy(situations.route) / self._ROUTE_UNITS)
        route = self.route(torch.cat([ego, segments.flatten(1)], dim=1))
        kinds = self.objects(situations.objects), self.pieces(situations.pieces), self.marks(situations.marks)
        codes, is_padding = (torch.cat(parts, dim=1) for parts in zip(*kinds, strict=True))
        codes = self.element(codes + self.context(ego)[:, None])
        queries = self.query(route).unflatten(1, self.salience.shape) + 4 * self.salience
        scores = (queries @ codes.mT).masked_fill(is_padding[:, None], -torch.inf)
        # One more key, of no value, lets a head attend to nothing.
        attention = nn.functional.pad(scores, (0, 1)).softmax(dim=2)[..., :-1]
        return [route, (attention @ codes).flatten(1)]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Leaves no trace in torch's own generator."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def build_network(recipe: Recipe) -> Network:
    with seeded(recipe.seed):
        return {"ego-mlp": Network, "plan-cnn": PlanCnn, "urban-driver": UrbanDriver}[recipe.family](recipe)

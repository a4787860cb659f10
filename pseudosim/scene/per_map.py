"""Remembers what is derived from a map for as long as the map lives."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from pseudosim.scene.road import RoadMap

Function = TypeVar("Function", bound=Callable[..., Any])


def per_map(most: int = 1) -> Callable[[Function], Function]:
    """Caches `function(road, *arguments)`, up to `most` results a map. A result must not refer to its map."""

    def decorate(function: Function) -> Function:
        memory: WeakKeyDictionary[RoadMap, dict[Hashable, Any]] = WeakKeyDictionary()

        @wraps(function)
        def remembered(road: RoadMap, *arguments: Hashable) -> Any:
            results = memory.get(road) or memory.setdefault(road, {})
            result = results.get(arguments)
            if result is None:
                if len(results) >= most:
                    results.clear()
                result = results[arguments] = function(road, *arguments)
            return result

        return cast(Function, remembered)

    return decorate

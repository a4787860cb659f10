"""Everything wrong with a job's input, gathered into one message before any work starts."""

from collections import defaultdict

from pseudosim.errors import InputError

EXAMPLES = 5


class Problems:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, what: str, advice: str, *examples: object) -> None:
        """Without examples, nothing is wrong."""
        for example in examples:
            self._found[what, advice][str(example)] = None

    def include(self, other: "Problems") -> None:
        for kind, examples in other._found.items():
            self._found[kind] |= examples

    def raise_any(self, heading: str) -> None:
        if not self._found:
            return
        lines = [heading]
        for (what, advice), examples in self._found.items():
            lines += ["", f"{what} ({len(examples):,}):", *(f"  {example}" for example in list(examples)[:EXAMPLES])]
            lines += [f"  and {len(examples) - EXAMPLES:,} more"] * (len(examples) > EXAMPLES) + [advice]
        raise InputError("\n".join(lines))

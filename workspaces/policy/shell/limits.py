"""Bounds on the work for one command line. They count steps, not time, so a verdict is the same on any machine."""

from collections.abc import Iterator
from contextlib import contextmanager

from workspaces.policy.errors import CannotEvaluate

# Linux passes no longer argument to `bash -c`.
CHARACTERS = 128 * 1024
STEPS = 20_000
CHARACTERS_IN_A_STEP = 24
DEPTH = 32


class TooComplex(CannotEvaluate):
    def __init__(self, message: str = "the command line is too long or too deeply nested") -> None:
        super().__init__(message)


class Budget:
    def __init__(self) -> None:
        self._steps = STEPS
        self._depth = DEPTH

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooComplex

    def spend_on(self, text: str) -> None:
        self.spend(1 + len(text) // CHARACTERS_IN_A_STEP)

    @contextmanager
    def nested(self) -> Iterator[None]:
        if not self._depth:
            raise TooComplex
        self._depth -= 1
        try:
            yield
        finally:
            self._depth += 1

"""Which taps of a filter reach which results, along one axis of a convolution."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pycl_net.graph import Slide


class Taps(NamedTuple):
    """The taps of one phase: the first, how many, and where in the staged patch the first reads."""

    first: int
    number: int
    offset: int


@dataclass(frozen=True)
class Axis:
    """How results along one axis read the staged source.

    A transposed convolution has one phase for each step of its stride, with taps of its own.
    """

    phases: tuple[Taps, ...]
    start: int
    """The source index where the patch of result 0 starts."""
    reach: int
    step: int = 1
    """From one result of a phase to the next, in the patch."""
    skip: int = 1
    """From one staged index to the next, in the source."""
    tap_step: int = 1
    offset_step: int = 1

    @classmethod
    def of(cls, slide: Slide, transposed: bool) -> "Axis":
        size, stride, padding, dilation = slide
        if not transposed:
            step, skip = (1, stride) if size == 1 else (stride, 1)
            return cls((Taps(0, size, 0),), -padding, slide.reach, step, skip, 1, dilation)
        offsets = [
            {
                tap: (phase + padding - tap * dilation) // stride
                for tap in range(size)
                if (phase + padding - tap * dilation) % stride == 0
            }
            for phase in range(stride)
        ]
        every = [offset for taps in offsets for offset in taps.values()]
        low, common = min(every), math.gcd(stride, dilation)
        phases = tuple(
            Taps(min(taps), len(taps), taps[min(taps)] - low) if taps else Taps(0, 0, 0)
            for taps in offsets
        )
        return cls(phases, low, max(every) - low + 1, 1, 1, stride // common, -dilation // common)

    def staged(self, results: int) -> int:
        return (results // len(self.phases) - 1) * self.step + self.reach

    def origin(self, result: str) -> str:
        return f"{result} / {len(self.phases)} * {self.step * self.skip} + {self.start}"

    @property
    def most_taps(self) -> int:
        return max(taps.number for taps in self.phases)

    def reads(self, result: int) -> Iterator[tuple[int, int]]:
        """Each tap that reaches a result, and where it reads, counting from `origin(0)`."""
        within, phase = divmod(result, len(self.phases))
        first, number, offset = self.phases[phase]
        for step in range(number):
            staged = within * self.step + offset + step * self.offset_step
            yield first + step * self.tap_step, staged * self.skip

    def of_phase(self, phase: str, field: str) -> str:
        """A field of `Taps`, for a phase that is known only at run time."""
        return _switch(phase, [getattr(taps, field) for taps in self.phases])

    def over_taps(self, phase: str, number: str) -> str:
        """A number divided by the phase's count of taps. Dividing by constants is far cheaper."""
        return _switch(phase, [f"(uint){number} / {taps.number or 1}" for taps in self.phases])

    def tap(self, phase: str, step: str) -> str:
        """Where in the filter a phase's tap number `step` lies."""
        return f"({self.of_phase(phase, 'first')} + {step} * {self.tap_step})"

    def offset(self, phase: str, step: str) -> str:
        """How far into the staged patch that tap reads."""
        return f"({self.of_phase(phase, 'offset')} + {step} * {self.offset_step})"

    def source(self, result: str, phase: str, step: str) -> str:
        """Where in the source it reads."""
        return f"({self.origin(result)} + {self.offset(phase, step)} * {self.skip})"


def _switch(index: str, values: Sequence[object]) -> str:
    tests = "".join(f"{index} == {number} ? {value} : " for number, value in enumerate(values[:-1]))
    return f"({tests}{values[-1]})"

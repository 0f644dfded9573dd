"""How a filter or a pool slides over an image."""

from dataclasses import dataclass
from typing import NamedTuple

from pycl_net.errors import NetError
from pycl_net.graph.node import Shape


class Slide(NamedTuple):
    """One axis of a window: output i reads input `i * stride - padding + tap * dilation`."""

    size: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def outputs(self, inputs: int) -> int:
        return (inputs + 2 * self.padding - self.reach) // self.stride + 1


@dataclass(frozen=True)
class Window:
    rows: Slide
    columns: Slide

    @property
    def taps(self) -> int:
        return self.rows.size * self.columns.size

    @property
    def tiles(self) -> bool:
        """Whether the windows lie side by side, with no overlap, gap or padding."""
        return all(slide == Slide(slide.size, slide.size) for slide in (self.rows, self.columns))

    def output_shape(self, shape: Shape) -> Shape:
        height, width = self.rows.outputs(shape.height), self.columns.outputs(shape.width)
        if min(height, width) < 1:
            raise NetError(
                f"its {self.rows.reach}x{self.columns.reach} window is larger than its "
                f"{shape.height}x{shape.width} input, so nothing would be left of the image"
            )
        return shape._replace(height=height, width=width)

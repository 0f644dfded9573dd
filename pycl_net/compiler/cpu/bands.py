"""Fill the dead lanes of a batch's last block, for the length of one convolution.

If half of that block's lanes or more are dead, its images are cut into horizontal bands, and
the bands laid side by side in the lanes. The same kernels then convolve one short image.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pycl_net.compiler.code import Result
from pycl_net.compiler.convolution import Cell, Convolution, Image
from pycl_net.compiler.kernel import Kernel
from pycl_net.compiler.layout import Point, joined, pieces, round_up


@dataclass(frozen=True, kw_only=True)
class Bands(Image):
    block: int
    count: int
    pitch: int
    """Rows from one band to the next."""
    overlapping: bool
    """Whether a band goes on into its neighbours, as a source does under the filter."""

    @property
    def height(self) -> int:
        return self.pitch

    def contains(self, row: str, column: str, channel: str = "0") -> str:
        return "true" if self.overlapping else f"(uint)({row}) < {self.pitch}"

    def load(self, kernel: Kernel, at: Point, into: str, masked: bool = False) -> str:
        names = [f"band{band}" for band in range(self.count)]
        loads = self._each(
            at, lambda point, band: kernel.load(self.node, point, names[band], masked=masked)
        )
        declared = ", ".join(f"{name} = 0.0f" for name in names)
        value = joined(names, self._lanes(kernel, 0))
        return f"{{ floats {declared};\n{loads}\n{into} = {value}; }}"

    def finish(self, kernel: Kernel, at: Point, result: Result, pool: Cell = (1, 1)) -> str:
        def finish_band(point: Point, band: int) -> str:
            def repeated(row: str, column: str) -> str:
                return joined([result(row, column)] * self.count, self._lanes(kernel, band))

            return kernel.finish(point, repeated)

        return self._each(at, finish_band, pool)

    def each(self, at: Point, statements: Callable[[Point], str], pool: Cell = (1, 1)) -> str:
        return self._each(at, lambda point, _: statements(point), pool)

    def _each(self, at: Point, statements: Callable[[Point, int], str], pool: Cell = (1, 1)) -> str:
        lines = []
        for band in range(self.count):
            row = f"{at.row} + {band * self.pitch // pool[0]}"
            present = super().contains(
                f"({row}) * {pool[0]}", f"({at.column}) * {pool[1]}", at.channel
            )
            point = self.unfold(at._replace(block=str(self.block), row=row))
            lines.append(f"if ({present}) {statements(point, band)}")
        return "\n".join(["{", *lines, "}"])

    def _lanes(self, kernel: Kernel, band: int) -> range:
        width = kernel.target.lanes // self.count
        return range(band * width, (band + 1) * width)


def whole_blocks(convolution: Convolution) -> Convolution:
    return replace(convolution, blocks=convolution.blocks - 1)


def last_block(convolution: Convolution, count: int) -> Convolution:
    block, stride = convolution.blocks - 1, convolution.window.rows.stride
    unit = stride if convolution.transposed else convolution.pool[0]
    pitch = round_up(pieces(convolution.result.height, count), unit)

    def banded(image: Image, pitch: int, *, overlapping: bool) -> Bands:
        return Bands(**vars(image), block=block, count=count, pitch=pitch, overlapping=overlapping)

    source_pitch = pitch // stride if convolution.transposed else pitch * stride
    return replace(
        convolution,
        source=banded(convolution.source, source_pitch, overlapping=True),
        result=banded(convolution.result, pitch, overlapping=False),
        blocks=1,
        first_block=block,
    )

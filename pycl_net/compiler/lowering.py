"""Turn each fused group into kernels."""

from collections.abc import Iterator

from pycl_net.compiler import direct, direct_gradient, winograd
from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.fusion import Group
from pycl_net.compiler.kernel import Kernel, Partials
from pycl_net.compiler.layout import pieces
from pycl_net.compiler.memory import SLACK, Tensor, vector_count
from pycl_net.compiler.target import Target
from pycl_net.graph import Node, Shape, Window


class Lowering:
    def __init__(self, target: Target, batch_size: int, tensors: dict[Node, Tensor]) -> None:
        """`tensors` has the nodes whose place is fixed. The others get temporaries."""
        self._target, self._batch_size, self._tensors = target, batch_size, tensors
        self._partials: dict[Node, Partials] = {}
        self._transformed: dict[tuple[Node, Window, winograd.Tiling], Tensor] = {}
        self.uploads: dict[Node, Tensor] = {}
        """Where each feed that needs packing is uploaded, in the caller's order of axes."""

    def kernels(self, group: Group) -> Iterator[Kernel]:
        for node in group.stores:
            self._tensors.setdefault(node, Tensor(self._vectors(node.shape)))
        anchor = group.anchor
        if anchor is None:
            yield self._map(group)
        elif anchor.operation == "feed":
            yield self._pack(group, anchor)
        elif anchor.operation == "filter_gradient":
            yield from self._filter_gradient(group, anchor)
        else:
            yield from self._convolve(group, anchor)

    def _kernel(self, group: Group, convolution: Convolution | None = None) -> Kernel:
        kernel = Kernel(self._target, group, self._tensors, self._partials)
        kernel.prefetcher.enabled = bool(convolution and convolution.outgrows_cache(self._target))
        return kernel

    def _vectors(self, shape: Shape) -> int:
        return vector_count(shape, self._target.lanes, self._batch_size)

    def _convolution(self, group: Group, anchor: Node) -> Convolution:
        lanes = self._target.lanes
        return Convolution.of(anchor, group.pool, pieces(self._batch_size, lanes), lanes)

    def _map(self, group: Group) -> Kernel:
        shape, kernel = group.shape, self._kernel(group)
        vectors = self._vectors(shape)
        read = [source for node in group.members for source in node.inputs]
        touched = max([vectors, *(self._vectors(source.shape) for source in read)])
        # With few pixels, only dividing the channels gives every core some work.
        wanted = pieces(8 * self._target.cores, vectors // shape.channels)
        run = pieces(shape.channels, wanted)
        kernel.share(vectors // shape.channels * pieces(shape.channels, run), 8 * touched)
        names = dict.fromkeys(node.operation for node in group.stores + group.sums)
        return kernel.write("map", f"map {shape} {' '.join(names)}", shape=shape, run=run)

    def _pack(self, group: Group, feed: Node) -> Kernel:
        kernel, vectors = self._kernel(group), self._vectors(feed.shape)
        upload = self.uploads[feed] = Tensor(vectors + SLACK)
        kernel.share(pieces(vectors, self._target.lanes), 10 * vectors)
        return kernel.write(
            "pack",
            f"pack {feed.shape}",
            shape=feed.shape,
            upload=kernel.pointer(upload),
            is_bytes=kernel.setting(bytes_setting(feed.detail), "int"),
        )

    def _prefers(self, winograd_cycles: float, direct_cycles: float) -> bool:
        forced = self._target.winograd
        return winograd_cycles < direct_cycles if forced is None else forced

    def _convolve(self, group: Group, anchor: Node) -> Iterator[Kernel]:
        convolution, filters = self._convolution(group, anchor), anchor.inputs[1]
        unstrided = convolution.without_strides()
        plain = direct.choose(convolution, self._target)
        fast = winograd.choose(unstrided, self._target)
        if fast is None or not self._prefers(fast.cycles, plain.cycles):
            yield direct.write(
                self._kernel(group, convolution), convolution, plain, self._tensors[filters]
            )
            return
        key = filters, anchor.detail, fast.tiling
        if (transformed := self._transformed.get(key)) is None:
            kernel = self._kernel(Group(group.number, filters.shape))
            transformed = winograd.write_filters(kernel, unstrided, fast.tiling, filters)
            # The input gradient can use them too, unless keeping them would dominate the memory.
            images = self._vectors(anchor.shape) + self._vectors(anchor.inputs[0].shape)
            if transformed.vectors <= max(2 * images, self._target.cache_vectors):
                self._transformed[key] = transformed
            yield kernel
        yield winograd.write(self._kernel(group, convolution), unstrided, fast, transformed)

    def _filter_gradient(self, group: Group, anchor: Node) -> Iterator[Kernel]:
        convolution = self._convolution(group, anchor)
        unstrided = convolution.without_strides()
        plain = direct_gradient.choose(convolution, self._target)
        fast = winograd.choose_gradient(unstrided, self._target)
        if fast and not self._prefers(fast.cycles, plain.cycles):
            fast = None
        parts, result = (fast or plain).parts, self._tensors[anchor]
        if parts > 1:
            result = Tensor(parts * result.vectors)
            self._partials[anchor] = Partials(result, parts)
        if fast is None:
            yield direct_gradient.write(
                self._kernel(group, convolution), convolution, plain, result
            )
        else:
            yield winograd.write_gradient(self._kernel(group, convolution), unstrided, fast, result)
        if parts > 1:
            yield self._map(Group(group.number, anchor.shape, members=[anchor], stores=[anchor]))


def bytes_setting(feed: str) -> str:
    """The setting that says whether a feed was uploaded as bytes or as floats."""
    return f"{feed} is bytes"

## Winograd's first stage. A task transforms one channel of one tile.
<%namespace file="shared.mako" import="transform"/>\
<%namespace file="gpu/parts.mako" import="*"/>\
<%
  def load(i, j, into):
      at = Point("block", f"top + {i}", f"left + {j}", "channel")
      return kernel.fetch(side.image, at, f"channel < {side.image.channels}", into)

  def store(i, j, value):
      return kernel.store(kernel.tensors[side.twin], side.element(f"{i} * {len(side.matrices[1])} + {j}").index(side.twin.shape), value)
%>\
${start_task()}
${each_place()} {
  ${locate_tile()}
  ${transform(side.matrices, load, store)}
}

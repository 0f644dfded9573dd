## Transforms filters to [block][element][channel][lane]. A job is one channel of one block.
<%namespace file="shared.mako" import="digits, transform"/>\
<%namespace file="cpu/parts.mako" import="share"/>\
<%
  matrices = tiling.matrices("filter")

  def load(i, j, into):
      at = Point("block", str(i), j, "channel")
      return f"if ({filters.contains(*at[1:])}) {filters.load(kernel, at, into)}"

  def store(i, j, value):
      element = f"block * {tiling.area} + {i} * {len(matrices[1])} + {j}"
      return kernel.store(transformed, f"({element}) * {filters.channels} + channel", value)
%>\
${share("job", jobs)} {
  ${digits("job", "block channel", filters.channels)}
  ${transform(matrices, load, store)}
}

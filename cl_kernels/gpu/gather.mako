## Winograd's last stage. A task transforms one channel of one tile back, and runs the epilogue.
<%namespace file="shared.mako" import="transform"/>\
<%namespace file="gpu/parts.mako" import="*"/>\
<%
  image, (down, across), window = side.image, side.matrices, kernel.group.pool
  pool = (window.rows.size, window.columns.size) if window else (1, 1)

  def load(i, j, into):
      return kernel.load(side.twin, side.element(f"{i * len(across[0])} + {j}"), into)
%>\
${start_task()}
${each_place()} {
  ${locate_tile()}
  floats values[${len(down)}][${len(across)}];
  ${transform(side.matrices, load, lambda i, j, value: f"values[{i}][{j}] = {value};")}
  #pragma unroll
  for (int y = 0; y < ${len(down) // pool[0]}; y++)
  #pragma unroll
  for (int x = 0; x < ${len(across) // pool[1]}; x++)
    ${kernel.apart(f"8 + y * {len(across)} + x")}
    if (${image.contains(f"top + y * {pool[0]}", f"left + x * {pool[1]}", "channel")})
      ${image.finish(kernel, Point("block", f"top / {pool[0]} + y", f"left / {pool[1]} + x", "channel"),
                     lambda r, s: f"values[y * {pool[0]} + {r}][x * {pool[1]} + {s}]")}
}
if (present) { ${leave_sums("part", "channel", image.cell)} }

## Convolution, forward or transposed, with few channels in a group. A task is one output, over a
## run of columns. Each vector of the source that the run reads is loaded once for a row of taps.
<%namespace file="shared.mako" import="digits"/>\
<%namespace file="gpu/parts.mako" import="*"/>\
<%
  down, across = convolution.axes
  source, result, pool = convolution.source, convolution.result, convolution.pool
  inputs, outputs, filters = convolution.inputs, convolution.outputs, anchor.inputs[1]
  filter, depth = (f"g * {inputs} + c", "k") if convolution.transposed else ("channel", "c")
  taps = sorted({tap for pairs in uses.values() for _, tap in pairs})
%>\
${start_task()}
${digits("channel", "g k", outputs)}
${each_place()} {
  ${digits("place", "block y x", result.height // pool[0], pieces(result.width, run))}
  floats values[${pool[0]}][${run}];
  #pragma unroll
  for (int pool_row = 0; pool_row < ${pool[0]}; pool_row++) {
    const int row = y * ${pool[0]} + pool_row, left = x * ${run}, phase = (uint)row % ${len(down.phases)};
    ${" ".join(f"values[pool_row][{column}] = 0.0f;" for column in range(run))}
    #pragma unroll 1
    for (int r = 0; r < ${down.of_phase("phase", "number")}; r++)
    #pragma unroll 1
    for (int c = 0; c < ${inputs}; c++) {
      const uint filter = ${filter};
      __global const float *weights = (__global const float *)(${kernel.pointer(kernel.tensors[filters])}
        + ${Point("filter / 4", down.tap("phase", "r"), "0", depth).index(filters.shape)}) + filter % 4;
      % for tap in taps:
      const float weight${tap} = weights[${tap * filters.shape.channels * 4}];
      % endfor
      floats value;
      % for offset, pairs in uses.items():
      ${kernel.fetch(source, Point("block", down.source("row", "phase", "r"), f"{across.origin('left')} + {offset}", f"g * {inputs} + c"), "true", "value")}
      ${" ".join(f"values[pool_row][{column}] += value * weight{tap};" for column, tap in pairs)}
      % endfor
    }
  }
  #pragma unroll
  for (int cell = 0; cell < ${run // pool[1]}; cell++) {
    const int column = x * ${run // pool[1]} + cell;
    if (column < ${result.width // pool[1]})
      ${kernel.finish(Point("block", "y", "column", "channel"), lambda r, s: f"values[{r}][cell * {pool[1]} + {s}]")}
  }
}
if (present) { ${leave_sums("part", "channel")} }

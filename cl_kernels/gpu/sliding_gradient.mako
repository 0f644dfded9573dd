## The filter gradient with few channels in a group. A task is one row of one channel of a filter,
## summed over its part of the runs of columns.
<%namespace file="shared.mako" import="digits"/>\
<%namespace file="gpu/parts.mako" import="*"/>\
<%
  down, across = convolution.axes
  source, result, taps = convolution.source, convolution.result, range(convolution.window.columns.size)
%>\
${start_task()}
${digits("channel", "r c filter", convolution.inputs, result.channels)}
floats ${", ".join(f"total{tap} = 0.0f" for tap in taps)};
${each_place()} {
  ${digits("place", "block y x", result.height, pieces(result.width, run))}
  const int left = x * ${run};
  floats value;
  % for column in range(run):
  floats gradient${column};
  ${kernel.fetch(result, Point("block", "y", f"left + {column}", "filter"), "true", f"gradient{column}", True)}
  % endfor
  % for offset, pairs in uses.items():
  ${kernel.fetch(source, Point("block", down.source("y", "0", "r"), f"{across.origin('left')} + {offset}",
                               f"filter / {convolution.outputs} * {convolution.inputs} + c"), "true", "value", True)}
  ${" ".join(f"total{tap} += value * gradient{column};" for column, tap in pairs)}
  % endfor
}
if (present) {
  __global float *to = (__global float *)(${kernel.pointer(parts, write=True)} + part * ${parts.vectors // tasks.parts}
    + ${Point("filter / 4", "r", "0", "c").index(anchor.shape)}) + filter % 4;
  % for tap in taps:
  to[${tap * convolution.inputs * 4}] = lane_sum(total${tap}).s0;
  % endfor
}

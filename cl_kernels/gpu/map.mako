## Evaluates a group at every point of its shape. With an `upload`, which is [example][channel]
## [row][column] in bytes or floats, it brings that into lanes first.
<%namespace file="shared.mako" import="digits"/>\
<%namespace file="gpu/parts.mako" import="*"/>\
<% at = Point("block", "row", "column", "channel") %>\
${start_task()}
% if tasks.team > 1:
for (int turn = 0; turn < ${pieces(tasks.places, tasks.parts)}; turn++) {
  const int place = part + turn * ${tasks.parts};
  const bool wanted = present && place < ${tasks.places};
  ${digits("wanted ? place : 0", "block row column", shape.height, shape.width)}
  ${kernel.finish_together(at, tasks.team)}
}
% else:
${each_place()} {
  ${digits("place", "block row column", shape.height, shape.width)}
  % if upload:
  <% values, is_bytes, rows, is_picked = upload %>\
  const int within = (channel * ${shape.height} + row) * ${shape.width} + column;
  % for lane in range(4):
  const int example${lane} = min(block * 4 + ${lane}, ${kernel.examples} - 1);
  const size_t from${lane} = (size_t)(${is_picked} ? ((__global const int *)${rows})[example${lane}] : example${lane}) * ${shape.entry_size} + within;
  % endfor
  floats packed;
  if (${is_bytes}) packed = (floats)(${", ".join(f"(float)((__global const uchar *){values})[from{lane}]" for lane in range(4))});
  else packed = (floats)(${", ".join(f"((__global const float *){values})[from{lane}]" for lane in range(4))});
  % endif
  ${kernel.finish(at, (lambda r, s: "packed") if upload else None)}
}
% endif
if (present && member == 0) { ${leave_sums("part", "channel")} }

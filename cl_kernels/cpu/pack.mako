## Brings an upload, [example][channel][row][column] in bytes or floats, into lanes.
## A job transposes one square: `lanes` examples by as many consecutive values.
<%namespace file="shared.mako" import="digits"/>\
<%namespace file="cpu/parts.mako" import="share, transpose"/>\
<% size = shape.entry_size; squares = pieces(size, lanes) %>\
${share("job", f"{kernel.blocks(shape)} * {squares}")} {
  ${digits("job", "block square", squares)}
  const int first = square * ${lanes}, start = block * ${lanes * size} + first;
  floats values[${lanes}];
  if (${is_bytes})
    for (int lane = 0; lane < ${lanes}; lane++)
      values[lane] = to_floats(vload${lanes}(0, (__global const uchar *)${upload} + start + lane * ${size}));
  else
    for (int lane = 0; lane < ${lanes}; lane++)
      values[lane] = vload${lanes}(0, (__global const float *)${upload} + start + lane * ${size});
  <% values = [f"values[{lane}]" for lane in range(lanes)] %>
  ${transpose(values, values)}
  for (int i = 0; i < min(${lanes}, ${size} - first); i++) {
    ${digits("first + i", "channel row column", shape.height, shape.width)}
    ${kernel.finish(Point("block", "row", "column", "channel"), lambda r, s: "values[i]")}
  }
}

## Evaluates a group at every point of its shape. A job is a run of channels at one pixel.
<%namespace file="shared.mako" import="digits"/>\
<%namespace file="cpu/parts.mako" import="share, taken"/>\
<% runs = pieces(shape.channels, run) %>\
${share("job", f"{kernel.blocks(shape)} * {shape.height * shape.width * runs}")} {
  ${digits("job", "block row column run", shape.height, shape.width, runs)}
  const int first = run * ${run};
  for (int c = 0; c < ${taken("first", run, shape.channels)}; c++)
    ${kernel.finish(Point("block", "row", "column", "first + c"))}
}

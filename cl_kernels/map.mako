## Evaluates a group at every point of its shape. A job is a run of channels at one pixel.
<%namespace file="parts.mako" import="digits, share"/>\
<% runs = pieces(shape.channels, run) %>\
${share("job", f"{kernel.blocks(shape)} * {shape.height * shape.width * runs}")} {
  ${digits("job", "block row column run", shape.height, shape.width, runs)}
  for (int channel = run * ${run}; channel < min((run + 1) * ${run}, ${shape.channels}); channel++)
    ${kernel.finish(Point("block", "row", "column", "channel"))}
}

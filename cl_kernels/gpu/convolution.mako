## Convolution, forward or transposed, as one product for each group and phase. Its vectors are
## pixels, its scalars are outputs, and a term is one channel of the source under one tap.
<%namespace file="shared.mako" import="digits"/>\
<%namespace file="gpu/parts.mako" import="leave_sums"/>\
<%namespace file="gpu/product.mako" import="deliver, locate_group, multiply"/>\
<%
  down, across = convolution.axes
  source, result, filters = convolution.source, convolution.result, convolution.filters(anchor.inputs[1])
  inputs, outputs, pool = convolution.inputs, convolution.outputs, convolution.pool
  phases = len(down.phases), len(across.phases)
  cells = pieces(result.height, phases[0] * pool[0]), pieces(result.width, phases[1] * pool[1])
  # A transposed convolution sums over the filters, which come in whole vectors.
  depth = round_up(inputs, 4) if convolution.transposed else inputs
%>\
<%def name="locate_term()">\
${digits("term", "tap c", depth)}
const int r = ${across.over_taps("column_phase", "tap")}, s = tap - r * taps_across;
</%def>\
<%def name="load_source(into)">\
${locate_term()}
${digits("position", "block y x pool_row pool_column", *cells, *pool)}
const int row = (y * ${pool[0]} + pool_row) * ${phases[0]}, column = (x * ${pool[1]} + pool_column) * ${phases[1]};
${kernel.fetch(source, Point("block", down.source("row", "row_phase", "r"), across.source("column", "column_phase", "s"), f"g * {inputs} + c"),
               f"wanted && position < {sizes.vectors} && c < {inputs}", into)}
</%def>\
<%def name="load_filters(into)">\
${locate_term()}
<% tap = down.tap("row_phase", "r"), across.tap("column_phase", "s") %>\
% if convolution.transposed:
${kernel.fetch(filters, Point(f"g * {depth // 4} + c / 4", *tap, "position"), f"wanted && position < {outputs}", into)}
% else:
${kernel.fetch(filters, Point(f"g * {outputs // 4} + position", *tap, "c"), f"wanted && position < {pieces(outputs, 4)}", into)}
% endif
</%def>\
<%def name="finish(value)">\
${digits("cell", "block y x", *cells)}
const int row = y * ${phases[0]} + row_phase, column = x * ${phases[1]} + column_phase, channel = g * ${outputs} + scalar;
if (${result.contains("row", "column", "channel")})
  ${deliver(result, Point("block", "row", "column", "channel"), lambda r, s: value(f"{r} * {pool[1]} + {s}"))}
</%def>\
<%def name="leave()">\
${leave_sums(f"(vector_tile * {prod(phases)} + product % {prod(phases)}) * {tile.finishers} + finisher", f"g * {outputs} + scalar", result.cell)}
</%def>\
${locate_group()}
${digits("product", "g row_phase column_phase", *phases)}
const int taps_across = ${across.of_phase("column_phase", "number")};
${multiply(f"{down.of_phase('row_phase', 'number')} * taps_across * {depth}",
           [(False, load_source), (convolution.transposed, load_filters)], finish, leave)}

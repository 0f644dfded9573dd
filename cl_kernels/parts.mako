## Pieces that the kernels share.

## Declare `names` as the digits of `number`. The first has no limit; the others count to `sizes`.
<%def name="digits(number, names, *sizes)">\
% for place, name in enumerate(names.split()):
const int ${name} = (uint)(${number}) / ${prod(sizes[place:])}${f" % {sizes[place - 1]}" if place else ""};
% endfor
</%def>

## The head of a loop over one of `parts` even shares of `count`.
<%def name="share(name, count, part='worker', parts=None)">\
<% parts = parts or kernel.workers %>\
for (int ${name} = (long)(${count}) * ${part} / ${parts}, ${name}_end = (long)(${count}) * (${part} + 1) / ${parts};
     ${name} < ${name}_end; ${name}++)\
</%def>

## How many of `total` a piece of `size` holds when it starts at `first`.
<%def name="taken(first, size, total)">\
${min(size, total) if size >= total or total % size == 0 else f"min({size}, {total} - {first})"}\
</%def>

## A register tile is the accumulators a<row>_<column>. One step adds an outer product to it.
<%def name="clear_tile(rows, columns)">\
% for row in range(rows):
floats ${", ".join(f"a{row}_{column} = 0.0f" for column in range(columns))};
% endfor
</%def>

<%def name="tile_step(rows, columns, row_value, column_value)">\
{
  % for column in range(columns):
  const floats right${column} = ${column_value(column)};
  % endfor
  % for row in range(rows):
  const floats left${row} = ${row_value(row)};
  ${" ".join(f"a{row}_{column} += left{row} * right{column};" for column in range(columns))}
  % endfor
}
</%def>

<%def name="store_tile(rows, columns, place, operator='=')">\
% for column in range(columns):
% for row in range(rows):
${place(row, column)} ${operator} a${row}_${column};
% endfor
% endfor
</%def>

## Transpose n vectors as an n by n matrix whose elements are runs of `lanes / n` floats.
<%def name="transpose(sources, destinations)">\
<%
  count = len(sources)
  run = lanes // count
  halves = ["".join(f"{lane:x}" for lane in range(lanes) if lane // run % 2 == odd) for odd in (0, 1)]
  stages = count.bit_length() - 1
%>\
{
  % for number, source in enumerate(sources):
  const floats t0_${number} = ${source};
  % endfor
  % for stage in range(stages):
  % for number in range(count):
  <% first, half = 2 * number % count, halves[2 * number // count] %>\
const floats t${stage + 1}_${number} = (floats)(t${stage}_${first}.s${half}, t${stage}_${first + 1}.s${half});
  % endfor
  % endfor
  % for number, destination in enumerate(destinations):
  ${destination} = t${stages}_${number};
  % endfor
}
</%def>

## Join n vectors into one, each of whose lanes is the sum of a run of n.
<%def name="add_lanes(sources, destination)">\
<% count = len(sources) %>\
{
  % for number, source in enumerate(sources):
  const floats s${number} = ${source};
  % endfor
  % for number in range(count - 1):
  const floats s${count + number} = ADD_PAIRS(s${2 * number}, s${2 * number + 1});
  % endfor
  ${destination} = s${2 * count - 2};
}
</%def>

## Copy a patch of the convolution's source to scratch as [block][row][column][channel], with
## fused work done and padding filled in, so that the products run with no checks.
<%def name="stage(scratch, patch, pitch, corner, channels, masked=False)">\
for (int pixel = 0; pixel < ${patch.size}; pixel++) {
  ${digits("pixel", "b y x", patch.height, patch.width)}
  const int block = ${corner.block} + b, row = ${corner.row} + y * ${axes[0].skip}, column = ${corner.column} + x * ${axes[1].skip};
  ${scratch.space} floats *to = ${scratch} + pixel * ${pitch};
  if (block < blocks && ${convolution.source.contains("row", "column")})
    for (int c = 0; c < ${channels}; c++)
      ${convolution.source.load(kernel, Point("block", "row", "column", f"{corner.channel} + c"), "to[c]", masked)}
  else
    for (int c = 0; c < ${channels}; c++) to[c] = 0.0f;
}
</%def>

## A filter gradient sums over the examples, so they have to leave the lanes. This loads
## `lanes / fold` channels of the result's gradient at one pixel and turns them into as many
## vectors, each with `fold` examples of every one of those channels.
<%def name="turn(fold, at, end, destination)">\
<% count = lanes // fold %>\
{
  floats loaded[${count}];
  const bool present = ${at.block} < blocks && ${convolution.result.contains(at.row, at.column)};
  const int channels_left = present ? min(${end} - (${at.channel}), ${count}) : 0;
  if (channels_left == ${count})
    for (int lane = 0; lane < ${count}; lane++)
      ${convolution.result.load(kernel, at._replace(channel=f"{at.channel} + lane"), "loaded[lane]", True)}
  else
    for (int lane = 0; lane < ${count}; lane++) {
      loaded[lane] = 0.0f;
      if (lane < channels_left)
        ${convolution.result.load(kernel, at._replace(channel=f"{at.channel} + lane"), "loaded[lane]", True)}
    }
  ${transpose([f"loaded[{lane}]" for lane in range(count)], [destination(lane) for lane in range(count)])}
}
</%def>

## The counterpart of a turned vector: run `step` of `fold` examples, repeated to fill the lanes.
<%def name="repeated(space, pointer, fold, step)">\
<% run = f"(({space} const float{fold if fold > 1 else ''} *)({pointer}))[{step}]" %>\
(floats)(${", ".join([run] * (lanes // fold if fold > 1 else 1))})\
</%def>

## Add to a tile the products of `count` source channels, from `first_input` on, with one tap of
## the filters [block][tap][channel][lane]. The tile's rows are the outputs from `first_output` on.
## Both count from the start of `group`. A transposed convolution reads the same filters crosswise.
<%def name="multiply(tile, taps, tap, group, first_output, first_input, count, column_value)">\
<%
  inputs, outputs = convolution.inputs, convolution.outputs
  if convolution.transposed:
      channels, pitch = outputs, lanes
      filter, channel = f"{group} * {inputs} + {first_input} + c", first_output
  else:
      channels, pitch = inputs, 1
      filter, channel = f"{group} * {outputs} + {first_output}", f"{first_input} + c"
%>\
for (int c = 0; c < ${count}; c++) {
  const uint filter = ${filter};
  __global const float *weights = (__global const float *)(${filters} + ((int)(filter / ${lanes}) * ${taps} + ${tap}) * ${channels} + ${channel}) + filter % ${lanes};
  ${tile_step(tile.rows, tile.columns, lambda row: f"weights[{row * pitch}]", column_value)}
}
</%def>

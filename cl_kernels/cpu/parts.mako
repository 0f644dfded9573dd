## Pieces that the CPU's kernels share.
<%namespace file="shared.mako" import="digits, tile_step"/>

## The head of a loop over one of `parts` even shares of `count`.
<%def name="share(name, count, part='worker', parts=None)">\
<% parts = parts or kernel.workers %>\
for (int ${name} = (long)(${count}) * ${part} / ${parts}, ${name}_end = (long)(${count}) * (${part} + 1) / ${parts};
     ${name} < ${name}_end; ${name}++)\
</%def>

## How many of `total` a piece of `size` holds when it starts at `first`. Never `min(1, ...)`:
## Intel's compiler has been seen to get loops with that bound wrong.
<%def name="taken(first, size, total)">\
% if size == 1 or isinstance(total, int) and (size >= total or total % size == 0):
${size if size == 1 else min(size, total)}\
% else:
min(${size}, ${total} - ${first})\
% endif
</%def>

## A loop of `count` turns, `most` at most, with a little prefetching after every few. A turn takes
## about so many `cycles`, and a job takes so many `times` in all; with none, it does not prefetch.
<%def name="paced(name, count, most, cycles, times)">\
% if ahead.enabled and times:
<% turns = min(most, pieces(100, int(cycles))) %>\
for (int start = 0; start < ${count}; start += ${turns}) {
  ${ahead.step(cycles * turns, pieces(times, turns))}
  #pragma unroll 1
  for (int ${name} = start; ${name} < start + ${taken("start", turns, count)}; ${name}++) {
    ${caller.body()}
  }
}
% else:
## Unrolled, a short loop would have its loads moved ahead, and the tile would spill.
% if most > 2:
#pragma unroll 1
% endif
for (int ${name} = 0; ${name} < ${count}; ${name}++) {
  ${caller.body()}
}
% endif
</%def>

## Transpose n vectors as an n by n matrix whose elements are runs of `lanes / n` floats.
<%def name="transpose(sources, destinations)">\
<%
  count = len(sources)
  run = lanes // count
  halves = [[lane for lane in range(lanes) if lane // run % 2 == odd] for odd in (0, 1)]
  stages = count.bit_length() - 1
%>\
{
  % for number, source in enumerate(sources):
  const floats t0_${number} = ${source};
  % endfor
  % for stage in range(stages):
  % for number in range(count):
  <% first, half = 2 * number % count, halves[2 * number // count] %>\
const floats t${stage + 1}_${number} = ${joined([f"t{stage}_{first}", f"t{stage}_{first + 1}"], half)};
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

## Declare where `pixel` of a staged patch lies in the source.
<%def name="staged_pixel(patch, corner)">\
${digits("pixel", "b y x", patch.height, patch.width)}
const int block = ${corner.block} + b, row = ${corner.row} + y * ${axes[0].skip}, column = ${corner.column} + x * ${axes[1].skip};
</%def>

## Copy a patch of the convolution's source to scratch as [block][row][column][channel], with
## fused work done and padding filled in, so that the products run with no checks.
<%def name="stage(scratch, patch, pitch, corner, channels, masked=False)">\
for (int pixel = 0; pixel < ${patch.size}; pixel++) {
  ${staged_pixel(patch, corner)}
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
${joined([run] * (lanes // fold), range(fold)) if fold > 1 else f"(floats)({run})"}\
</%def>

## Add to a tile the products of `count` source channels, from `first_input` on, with one tap of
## the filters [block][tap][channel][lane]. The tile's rows are the outputs from `first_output` on;
## both count from the start of `group`. Column n reads its channels from the pointer `values<n>`.
## A transposed convolution reads the same filters crosswise. If they are too large for the cache,
## those `further` vectors on are asked for. A job takes `times` steps in all.
<%def name="multiply(tile, space, taps, tap, group, first_output, first_input, count, further, times)">\
<%
  inputs, outputs, terms = convolution.inputs, convolution.outputs, convolution.terms
  if convolution.transposed:
      channels, pitch = outputs, lanes
      filter, channel = f"{group} * {inputs} + {first_input} + c", first_output
  else:
      channels, pitch = terms, 1
      filter, channel = f"{group} * {outputs} + {first_output}", f"{first_input} + c"
  large = convolution.groups * taps * convolution.filter_vectors(outputs) > kernel.target.cache_vectors / 2
%>\
% if convolution.channel_lanes:
<%call expr="paced('c', f'min({count} * {lanes}, {terms} - {first_input} * {lanes})', terms, tile.step, times)">
  __global const floats *weights = ${filters} + ((${filter}) * ${taps} + ${tap}) * ${terms} + ${first_input} * ${lanes} + c;
  ${tile_step(tile, lambda row: f"weights[{row * taps * terms}]",
              lambda n: f"*values{n}" if convolution.depthwise else f"(({space} const float *)values{n})[c]")}
</%call>
% else:
<%call expr="paced('c', count, terms, tile.step, times)">
  const uint filter = ${filter};
  __global const floats *vector = ${filters} + ((int)(filter / ${lanes}) * ${taps} + ${tap}) * ${channels} + ${channel};
  __global const float *weights = (__global const float *)vector + filter % ${lanes};
  % if large:
  PREFETCH(vector + ${further}${f" + filter % {tile.rows}" if convolution.transposed else ""});
  % endif
  ${tile_step(tile, lambda row: f"weights[{row * pitch}]", lambda n: f"values{n}[c]")}
</%call>
% endif
</%def>

## List for prefetching `channels` channels of an image, from `first` on, at each of `pixels`.
## `locate` declares the `block`, `row` and `column` of `pixel`.
<%def name="want(image, pixels, first, channels, locate)">\
<% at = Point("block", "row", "column", f"{first} + c") %>\
${ahead.want(pixels, channels, locate, f"if ({image.contains(*at[1:])}) {image.each(at, lambda point: kernel.prefetch(image.node, point))}") if ahead.enabled else ""}
</%def>

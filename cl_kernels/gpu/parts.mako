## Pieces that the GPU's kernels share.
<%namespace file="shared.mako" import="digits, moments"/>

## A work-item keeps running sums for `slots` channels; the epilogue adds to those of `slot`.
<%def name="start_sums()">\
% for reduction in kernel.reductions:
floats ${reduction.running}[] = {${", ".join(["(floats)(0.0f)"] * slots * reduction.vectors)}};
% endfor
</%def>

## Leave the sums of `slot` as one part. A folded image has several parts for each real channel.
<%def name="leave_sums(part, channel, cell=(1, 1))">\
<% channels = kernel.group.shape.channels; pitch = round_up(channels, 4) %>\
% for reduction in kernel.reductions:
{
  ${digits(channel, "sum_pixel sum_channel", channels)}
  __global float *to = (__global float *)${reduction.result} + sum_channel
    + ((${part}) * ${prod(cell)} + sum_pixel) * ${pitch * (3 if reduction.moments else 1)};
  % if reduction.moments:
  const floats totals[] = {${", ".join(f"lane_sum({reduction.running}[slot * 4 + {field}])" for field in (1, 2, 3))}};
  const floats pivot = totals[0] > 0.0f ? ${reduction.running}[slot * 4] : (floats)(0.0f);
  ${moments(lambda field, value: f"to[{field * pitch}] = ({value}).s0;")}
  % else:
  *to = lane_sum(${reduction.running}[slot]).s0;
  % endif
}
% endfor
</%def>

## Declare this work-item's task: its `part` and its `channel`, and whether it is `present` at all.
## Neighbouring work-items take neighbouring channels, which are neighbours in memory.
<%def name="start_task()">\
<% each = kernel.group_size // tasks.team %>\
const int task = group * ${each} + item % ${each}, member = item / ${each}, slot = 0;
const bool present = (uint)task < ${tasks.parts * tasks.columns};
${digits("present ? task : 0", "part channel", tasks.columns)}
${start_sums()}
</%def>

## The head of a loop over the task's places.
<%def name="each_place()">\
% if tasks.parts == tasks.places:
const int place = part;
if (present)\
% else:
for (int place = part; present && place < ${tasks.places}; place += ${tasks.parts})\
% endif
</%def>

## Declare the Winograd tile at `place`, and its corner in the image.
<%def name="locate_tile()">\
${digits("place", "block tile_row tile_column", side.twin.shape.height, side.twin.shape.width)}
const int top = tile_row * ${tiling.height} - ${side.margins[0]}, left = tile_column * ${tiling.width} - ${side.margins[1]};
</%def>

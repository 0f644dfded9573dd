## The filter gradient of a direct convolution. A job sums over its part of the patches: it stages
## the source, turns the result's gradient, and adds tiles of (taps and channels) by filters.
<%namespace file="shared.mako" import="*"/>\
<%namespace file="cpu/parts.mako" import="*"/>\
<%
  down, across = axes
  patch, turned, result, window = blocking.patch, blocking.turned, convolution.result, convolution.window
  inputs, outputs, groups = convolution.inputs, convolution.outputs, convolution.groups
  tile, fold, steps = turned.tile, turned.fold, lanes // turned.fold
  source_patch = patch._replace(height=down.staged(patch.height), width=across.staged(patch.width))
  channels = round_up(blocking.inputs, turned.channels)
  vectors = turned.vectors(blocking.outputs, lanes)
  sum_pitch = round_up(vectors, fold) if groups == 1 else vectors
  source_pitch, turned_pitch = blocking.groups * blocking.inputs | 1, patch.size * steps | 1
  staged = kernel.scratch("staged", source_patch.size * source_pitch + turned.channels)
  gradients = kernel.scratch("gradients", blocking.groups * vectors * turned_pitch)
  sums = kernel.scratch("sums", groups * window.taps * channels * sum_pitch)
  patch_counts = pieces(result.height, patch.height), pieces(result.width, patch.width)
  counts = pieces(inputs, blocking.inputs), pieces(outputs, blocking.outputs)
  box = [(r, s, c) for r in range(turned.tap_rows) for s in range(turned.tap_columns) for c in range(turned.channels)]

  corner = Point("first_block", down.origin("top"), across.origin("left"), f"first_group * {inputs} + first_input")
  lines = patch.blocks * patch.height
  group_shares = pieces(groups, blocking.groups)
  times = blocking.groups * vectors // tile.columns * window.taps * channels // tile.rows * patch.size

  def source_offset(r, s, c):
      return (r * down.offset_step * source_patch.width + s * across.offset_step) * source_pitch + c

  def sum_offset(r, s, c):
      return ((r * window.columns.size + s) * channels + c) * sum_pitch
%>\
<%def name="locate(number)">\
${digits(number, "block_share row_share column_share group_share", *patch_counts, group_shares)}
const int first_group = group_share * ${blocking.groups};
const int first_block = block_share * ${patch.blocks};
const int top = row_share * ${patch.height}, left = column_share * ${patch.width};
</%def>\
<%def name="locate_pixel()">\
${digits("pixel", "b y x", patch.height, patch.width)}
const int block = first_block + b, row = top + y, column = left + x;
</%def>\
const int blocks = ${convolution.live_blocks(kernel)};
${share("job", blocking.jobs)} {
  ${digits("job", "part input_share output_share", *counts)}
  const int first_input = input_share * ${blocking.inputs}, first_output = output_share * ${blocking.outputs};
  const int input_count = ${taken("first_input", blocking.inputs, inputs)};
  const int output_count = ${taken("first_output", blocking.outputs, outputs)};
  const int vector_count = (output_count + ${steps * tile.columns - 1}) / ${steps * tile.columns} * ${tile.columns};
  for (int i = 0; i < ${sums.vectors}; i++) ${sums}[i] = 0.0f;

  ${share("patch", f"(blocks + {patch.blocks - 1}) / {patch.blocks} * {prod(patch_counts) * group_shares}", "part", blocking.parts)} {
    ${locate("patch")}
    const int group_count = ${taken("first_group", blocking.groups, groups)};
    % if ahead.enabled:
    ${ahead.restart()}
    {
      ${locate("patch + 1")}
      ${want(convolution.source, source_patch.size, corner.channel, blocking.groups * blocking.inputs, capture(staged_pixel, source_patch, corner))}
      ${want(result, patch.size, f"first_group * {outputs} + first_output", blocking.groups * min(outputs, blocking.outputs), capture(locate_pixel))}
    }
    % endif
    ${stage(staged, source_patch, source_pitch, corner, "group_count * input_count", True)}
    for (int pixel = 0; pixel < ${patch.size}; pixel++) {
      ${locate_pixel()}
      for (int g = 0; g < group_count; g++)
      for (int vector = 0; vector < vector_count; vector++) {
        const int first = (first_group + g) * ${outputs} + first_output;
        ${turn(fold, Point("block", "row", "column", f"first + vector * {steps}"), "first + output_count",
               lambda step: f"{gradients}[(g * {vectors} + vector) * {turned_pitch} + pixel * {steps} + {step}]")}
      }
    }

    for (int g = 0; g < group_count; g++)
    for (int vector = 0; vector < vector_count; vector += ${tile.columns})
    for (int r = 0; r < ${window.rows.size}; r += ${turned.tap_rows})
    for (int s = 0; s < ${window.columns.size}; s += ${turned.tap_columns})
    for (int c = 0; c < input_count; c += ${turned.channels}) {
      ${clear_tile(tile)}
      for (int line = 0; line < ${lines}; line++) {
        ${digits("line", "b y", patch.height)}
        const int first = (b * ${source_patch.height} + y * ${down.step} + r * ${down.offset_step}) * ${source_patch.width} + s * ${across.offset_step};
        ${staged.space} const floats *values = ${staged} + first * ${source_pitch} + g * ${blocking.inputs} + c;
        ${gradients.space} const floats *factors = ${gradients} + (g * ${vectors} + vector) * ${turned_pitch} + line * ${patch.width * steps};
        <%call expr="paced('x', patch.width, patch.width, steps * tile.step, times)">
          #pragma unroll ${min(steps, 2)}
          for (int step = 0; step < ${steps}; step++)
            ${tile_step(tile, lambda row: capture(repeated, staged.space, f"values + {source_offset(*box[row])}", fold, "step"),
                        lambda column: f"factors[{column * turned_pitch} + step]")}
          values += ${across.step * source_pitch};
          factors += ${steps};
        </%call>
      }
      ${sums.space} floats *tile = ${sums} + (((first_group + g) * ${window.taps} + r * ${window.columns.size} + s) * ${channels} + c) * ${sum_pitch} + vector;
      ${store_tile(tile, lambda row, column: f"tile[{sum_offset(*box[row]) + column}]", "+=")}
    }
  }

  __global floats *filters = ${parts} + part * ${part_size} + first_input;
  % if groups == 1:
  for (int k = 0; k < output_count; k += ${lanes})
  for (int tap = 0; tap < ${window.taps}; tap++)
  for (int c = 0; c < input_count; c++)
    ${add_lanes([f"{sums}[(tap * {channels} + c) * {sum_pitch} + k / {steps} + {vector}]" for vector in range(fold)],
                f"filters[((first_output + k) / {lanes} * {window.taps} + tap) * {inputs} + c]")}
  % else:
  ## A group's filters need not fill whole vectors, so they are stored one by one.
  for (int g = 0; g < ${groups}; g++)
  for (int tap = 0; tap < ${window.taps}; tap++)
  for (int c = 0; c < input_count; c++)
  for (int k = 0; k < ${outputs}; k++) {
    ${sums.space} const float *run = (${sums.space} const float *)(${sums} + ((g * ${window.taps} + tap) * ${channels} + c) * ${sum_pitch}) + k * ${fold};
    const int filter = g * ${outputs} + k;
    % if fold == lanes:
    const float total = lane_sum(*(${sums.space} const floats *)run).s0;
    % else:
    float total = 0.0f;
    for (int lane = 0; lane < ${fold}; lane++) total += run[lane];
    % endif
    ((__global float *)(filters + (filter / ${lanes} * ${window.taps} + tap) * ${inputs} + c))[filter % ${lanes}] = total;
  }
  % endif
}

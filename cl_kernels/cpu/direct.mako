## Direct convolution, forward or transposed. A job stages a patch of the source, a few channels
## at a time; builds a patch of results from tiles of outputs by pixels; then runs the epilogue.
<%namespace file="shared.mako" import="*"/>\
<%namespace file="cpu/parts.mako" import="*"/>\
<%
  down, across = axes
  patch, tile, result = blocking.patch, blocking.tile, convolution.result
  inputs, outputs, groups = convolution.inputs, convolution.outputs, convolution.groups
  pool_rows, pool_columns = convolution.pool
  source_patch = patch._replace(height=down.staged(patch.height), width=across.staged(patch.width))
  phase_patch = patch._replace(height=patch.height // len(down.phases), width=patch.width // len(across.phases))
  # An odd pitch spreads neighbouring pixels over the cache's sets.
  source_pitch, result_pitch = blocking.groups * blocking.inputs | 1, blocking.groups * blocking.outputs | 1
  staged = kernel.scratch("staged", source_patch.size * source_pitch)
  results = kernel.scratch("results", patch.size * result_pitch)
  counts = (pieces(result.height, patch.height), pieces(result.width, patch.width),
            pieces(groups, blocking.groups), pieces(outputs, blocking.outputs))
  in_one_row = phase_patch.width % tile.columns == 0

  tiles = pieces(phase_patch.size, tile.columns) * blocking.groups * pieces(blocking.outputs, tile.rows)
  terms = convolution.window.taps * pieces(convolution.terms * blocking.inputs, inputs)
  phases = len(down.phases) * len(across.phases)
  # With few channels the innermost loop is too short to prefetch in.
  shallow = convolution.terms < 8
  cells = patch.size // (pool_rows * pool_columns)
  corner = Point("first_block", down.origin("top"), across.origin("left"), f"first_group * {inputs} + first_input")

  def result_point(k):
      return Point("block", "row", "column", f"first_group * {outputs} + first_output + {k}")

  def value(r, s):
      pixel = f"(b * {patch.height} + y * {pool_rows} + {r}) * {patch.width} + x * {pool_columns} + {s}"
      return f"{results}[({'cell' if convolution.pool == (1, 1) else pixel}) * {result_pitch} + k]"
%>\
<%def name="locate(job)">\
${digits(job, "block_share row_share column_share group_share output_share", *counts)}
const int first_block = block_share * ${blocking.patch.blocks};
const int top = row_share * ${blocking.patch.height}, left = column_share * ${blocking.patch.width};
const int first_group = group_share * ${blocking.groups}, first_output = output_share * ${blocking.outputs};
</%def>\
<%def name="locate_cell(cell)">\
${digits(cell, "b y x", patch.height // pool_rows, patch.width // pool_columns)}
const int block = first_block + b, row = top / ${pool_rows} + y, column = left / ${pool_columns} + x;
</%def>\
const int blocks = ${convolution.live_blocks(kernel)};
${share("job", f"(blocks + {patch.blocks - 1}) / {patch.blocks} * {prod(counts)}")} {
  ${locate("job")}
  const int group_count = ${taken("first_group", blocking.groups, groups)};
  const int output_count = ${taken("first_output", blocking.outputs, outputs)};

  for (int first_input = 0; first_input < ${inputs}; first_input += ${blocking.inputs}) {
    const int input_count = ${taken("first_input", blocking.inputs, inputs)};
    % if ahead.enabled:
    ${ahead.restart()}
    if (first_input + ${blocking.inputs} >= ${inputs})
      ${ahead.want(cells, blocking.groups * blocking.outputs, capture(locate_cell, "pixel"), result.each(result_point("c"), kernel.prefetch_finish, convolution.pool))}
    {
      const bool more = first_input + ${blocking.inputs} < ${inputs};
      const int next_input = more ? first_input + ${blocking.inputs} : 0, next_job = job + !more;
      ${locate("next_job")}
      ${want(convolution.source, source_patch.size, f"first_group * {inputs} + next_input", blocking.groups * blocking.inputs,
             capture(staged_pixel, source_patch, corner))}
    }
    % endif
    ${stage(staged, source_patch, source_pitch, corner, "group_count * input_count")}

    for (int phase = 0; phase < ${phases}; phase++)
    for (int pixel = 0; pixel < ${phase_patch.size}; pixel += ${tile.columns}) {
      ${digits("phase", "row_phase column_phase", len(across.phases))}
      % for column in range(tile.columns):
      % if in_one_row and column:
      const int from${column} = from0 + ${column * across.step * source_pitch};
      const int to${column} = to0 + ${column * len(across.phases) * result_pitch};
      % else:
      ## A tile that overhangs the patch repeats its last pixel.
      ${digits(f"min(pixel + {column}, {phase_patch.size - 1})", f"b{column} y{column} x{column}", phase_patch.height, phase_patch.width)}
      const int from${column} = ((b${column} * ${source_patch.height} + y${column} * ${down.step}) * ${source_patch.width} + x${column} * ${across.step}) * ${source_pitch};
      const int to${column} = ((b${column} * ${patch.height} + y${column} * ${len(down.phases)} + row_phase) * ${patch.width} + x${column} * ${len(across.phases)} + column_phase) * ${result_pitch};
      % endif
      % endfor
      for (int g = 0; g < group_count; g++)
      for (int k = 0; k < output_count; k += ${tile.rows}) {
        ${results.space} floats *tile = ${results} + g * ${blocking.outputs} + k;
        ${ahead.step(terms * tile.step / phases, tiles * phases) if shallow else ""}
        ${clear_tile(tile)}
        if (first_input > 0) {
          % for column in range(tile.columns):
          ${" ".join(f"a{row}_{column} = tile[to{column} + {row}];" for row in range(tile.rows))}
          % endfor
        }
        for (int r = 0; r < ${down.of_phase("row_phase", "number")}; r++)
        for (int s = 0; s < ${across.of_phase("column_phase", "number")}; s++) {
          const int tap = ${down.tap("row_phase", "r")} * ${convolution.window.columns.size} + ${across.tap("column_phase", "s")};
          const int offset = ${down.offset("row_phase", "r")} * ${source_patch.width} + ${across.offset("column_phase", "s")};
          ${staged.space} const floats *values = ${staged} + offset * ${source_pitch} + g * ${blocking.inputs};
          % for column in range(tile.columns):
          ${staged.space} const floats *values${column} = values + from${column};
          % endfor
          ${multiply(tile, staged.space, convolution.window.taps, "tap", "(first_group + g)", "first_output + k", "first_input", "input_count",
                     lanes if convolution.transposed else convolution.window.taps * inputs, 0 if shallow else tiles * terms)}
        }
        ${store_tile(tile, lambda row, column: f"tile[to{column} + {row}]")}
      }
    }
  }

  for (int cell = 0; cell < ${cells}; cell++) {
    ${locate_cell("cell")}
    if (block < blocks && row < ${result.height // pool_rows} && column < ${result.width // pool_columns})
      for (int k = 0; k < group_count * output_count; k++)
        ${result.finish(kernel, result_point("k"), value, convolution.pool)}
  }
}

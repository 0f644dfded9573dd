## The filter gradient by Winograd. A job sums over its part of the tiles, a run at a time: it
## transforms the source, turns and transforms the result's gradient, and multiplies them element
## by element. At the end it transforms the sums back into filters.
<%namespace file="shared.mako" import="*"/>\
<%namespace file="cpu/parts.mako" import="*"/>\
<%namespace file="cpu/winograd_parts.mako" import="*"/>\
<%
  tiling, turned, run = blocking.tiling, blocking.turned, blocking.run
  inputs, outputs = convolution.inputs, convolution.outputs
  tile, fold, steps = turned.tile, turned.fold, lanes // turned.fold
  channels = round_up(blocking.inputs, turned.channels)
  vectors = turned.vectors(blocking.outputs, lanes)
  sum_pitch = round_up(vectors, fold)
  # [element][channel][tile], [element][vector][tile][step] and [element][channel][vector].
  source_pitch, turned_pitch, element_pitch = channels * run | 1, vectors * run * steps | 1, channels * sum_pitch | 1
  sources = kernel.scratch("sources", tiling.area * source_pitch)
  gradients = kernel.scratch("gradients", tiling.area * turned_pitch)
  sums = kernel.scratch("sums", tiling.area * element_pitch)
  counts = pieces(inputs, blocking.inputs), pieces(outputs, blocking.outputs)
  span = tiling.width + tiling.columns - 1

  times = tiling.area * vectors // tile.columns * channels // tile.rows * run * steps

  def store_gradient(i, j, value):
      return f"{gradients}[({i} * {span} + {j}) * {turned_pitch} + (vector * {run} + t) * {steps} + step] = {value};"

  def load_sum(i, j, into):
      first = f"({i * span} + {j}) * {element_pitch} + c * {sum_pitch} + k / {steps}"
      return capture(add_lanes, [f"{sums}[{first} + {vector}]" for vector in range(fold)], into)

  def store_filter(i, j, value):
      at = Point(f"(first_output + k) / {lanes}", i, str(j), "first_input + c")
      index = filters.unfold(at).index(filters.shape)
      return f"if ({filters.contains(*at[1:])}) {parts}[part * {part_size} + {index}] = {value};"
%>\
const int blocks = ${convolution.live_blocks(kernel)};
const int tiles = blocks * ${tiling.count(convolution) // convolution.blocks};
${share("job", blocking.jobs)} {
  ${digits("job", "part input_share output_share", *counts)}
  const int first_input = input_share * ${blocking.inputs}, first_output = output_share * ${blocking.outputs};
  const int input_count = ${taken("first_input", blocking.inputs, inputs)};
  const int output_count = ${taken("first_output", blocking.outputs, outputs)};
  const int vector_count = (output_count + ${steps * tile.columns - 1}) / ${steps * tile.columns} * ${tile.columns};
  for (int i = 0; i < ${sums.vectors}; i++) ${sums}[i] = 0.0f;

  ${share("run", f"(tiles + {run - 1}) / {run}", "part", blocking.parts)} {
    const int tile_count = ${taken(f"run * {run}", run, "tiles")};
    ${ahead.restart()}
    ${want_source(f"(run + 1) * {run}", run, "first_input", blocking.inputs)}
    ${want(convolution.result, run * tiling.height * tiling.width, "first_output", blocking.outputs,
           capture(tile_pixel, f"(run + 1) * {run}", tiling.height, tiling.width))}
    for (int t = 0; t < tile_count; t++) {
      ${locate_tile(f"run * {run} + t", blocking.tiling)}
      for (int c = 0; c < input_count; c++)
        ${transform_source("first_input + c", lambda element: f"{sources}[{element} * {source_pitch} + c * {run} + t]", True)}
      for (int vector = 0; vector < vector_count; vector++) {
        floats values[${steps}][${tiling.height * tiling.width}];
        for (int pixel = 0; pixel < ${tiling.height * tiling.width}; pixel++) {
          ${digits("pixel", "y x", tiling.width)}
          ${turn(fold, Point("block", "top + y", "left + x", f"first_output + vector * {steps}"), "first_output + output_count",
                 lambda step: f"values[{step}][pixel]")}
        }
        for (int step = 0; step < ${steps}; step++)
          ${transform(tiling.adjoints("result"), lambda i, j, into: f"{into} = values[step][{i * tiling.width} + {j}];", store_gradient)}
      }
    }

    for (int element = 0; element < ${tiling.area}; element++)
    for (int vector = 0; vector < vector_count; vector += ${tile.columns})
    for (int c = 0; c < input_count; c += ${tile.rows}) {
      ${sources.space} const floats *values = ${sources} + element * ${source_pitch} + c * ${run};
      ${gradients.space} const floats *factors = ${gradients} + element * ${turned_pitch} + vector * ${run * steps};
      ${sums.space} floats *tile = ${sums} + element * ${element_pitch} + c * ${sum_pitch} + vector;
      ${clear_tile(tile)}
      <%call expr="paced('step', f'tile_count * {steps}', run * steps, tile.step, times)">
        ${tile_step(tile, lambda row: capture(repeated, sources.space, f"values + {row * run}", fold, "step"),
                    lambda column: f"factors[{column * run * steps} + step]")}
      </%call>
      ${store_tile(tile, lambda row, column: f"tile[{row * sum_pitch + column}]", "+=")}
    }
  }

  for (int k = 0; k < output_count; k += ${lanes})
  for (int c = 0; c < input_count; c++)
    ${transform(tiling.adjoints("filter"), load_sum, store_filter)}
}

## Winograd convolution, forward or transposed. A job transforms the source of a few tiles. Then,
## for a chunk of outputs at a time, it multiplies each element by that element of the transformed
## filters, transforms the products back, and runs the epilogue.
<%namespace file="parts.mako" import="*"/>\
<%namespace file="winograd_parts.mako" import="*"/>\
<%
  tiling, tile, result = blocking.tiling, blocking.tile, convolution.result
  inputs, outputs, count = convolution.inputs, convolution.outputs, tile.columns
  pool_rows, pool_columns = convolution.pool
  # Both are [element][tile][channel]. An odd pitch spreads the elements over the cache's sets.
  source_pitch, product_pitch = inputs * count | 1, blocking.chunk * count | 1
  products = kernel.scratch("products", tiling.area * product_pitch)
  sources = kernel.scratch("sources", tiling.area * source_pitch)
  matrices = tiling.matrices("result", convolution.transposed)
  shares = pieces(outputs, blocking.outputs)
  cell = Point("block", f"top / {pool_rows} + y", f"left / {pool_columns} + x", "chunk + k")

  def load_product(i, j, into):
      return f"{into} = {products}[({i * len(matrices[1][0])} + {j}) * {product_pitch} + t * {blocking.chunk} + k];"

  cells = tiling.height // pool_rows, tiling.width // pool_columns
  output_tiles = pieces(blocking.chunk, tile.rows)
  steps = tiling.area * output_tiles

  def if_wanted(k, statements):
      at = cell._replace(channel=f"chunk + {k}")
      wanted = result.contains(f"top + y * {pool_rows}", f"left + x * {pool_columns}", at.channel)
      return f"if ({wanted}) {statements(result.unfold(at))}"

  def fetch_result(k):
      return if_wanted(k, kernel.prefetch_finish)

  def value(at):
      return "values[y][x]" if convolution.pool == (1, 1) else f"values[{at.row} - top][{at.column} - left]"
%>\
const int tiles = ${kernel.blocks(result.shape)} * ${tiling.count(convolution) // convolution.blocks};
${share("job", f"(tiles + {count - 1}) / {count} * {shares}")} {
  ${digits("job", "tile_share output_share", shares)}
  const int first_tile = tile_share * ${count}, first_output = output_share * ${blocking.outputs};
  const int last_output = first_output + ${taken("first_output", blocking.outputs, outputs)};
  for (int t = 0; t < ${count}; t++) {
    ${locate("min(first_tile + t, tiles - 1)")}
    for (int c = 0; c < ${inputs}; c++)
      ${transform_source("c", lambda element: f"{sources}[{element} * {source_pitch} + t * {inputs} + c]")}
  }

  for (int chunk = first_output; chunk < last_output; chunk += ${blocking.chunk}) {
    const int output_count = min(${blocking.chunk}, last_output - chunk);
    for (int element = 0; element < ${tiling.area}; element++)
    for (int k = 0; k < output_count; k += ${tile.rows}) {
      % if convolution.outgrows_cache(kernel.target):
      const int step = element * ${output_tiles} + k / ${tile.rows};
      ${prefetch_source(f"(chunk - first_output) / {blocking.chunk} * {steps} + step", steps * pieces(blocking.outputs, blocking.chunk),
                        f"(job + 1) / {shares} * {count}", count, "0", inputs)}
      <%call expr="prefetch('step', steps, count * prod(cells), blocking.chunk, fetch_result)">
        ${digits("pixel", "t y x", *cells)}
        ${locate("first_tile + t")}
      </%call>
      % endif
      % for column in range(count):
      ${sources.space} const floats *values${column} = ${sources} + element * ${source_pitch} + ${column * inputs};
      % endfor
      ${products.space} floats *tile = ${products} + element * ${product_pitch} + k;
      ${clear_tile(tile)}
      ${multiply(tile, sources.space, tiling.area, "element", "0", "chunk + k", "0", inputs, outputs if convolution.transposed else inputs)}
      ${store_tile(tile, lambda row, column: f"tile[{column * blocking.chunk + row}]")}
    }

    for (int t = 0; t < min(${count}, tiles - first_tile); t++) {
      ${locate("first_tile + t")}
      for (int k = 0; k < output_count; k++) {
        floats values[${tiling.height}][${tiling.width}];
        ${transform(matrices, load_product, lambda i, j, value: f"values[{i}][{j}] = {value};")}
        for (int y = 0; y < ${cells[0]}; y++)
        for (int x = 0; x < ${cells[1]}; x++)
          ${if_wanted("k", lambda at: kernel.finish(at, value))}
      }
    }
  }
}

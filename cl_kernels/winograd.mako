## Winograd convolution, forward or transposed. A job transforms the source of a few tiles. Then,
## for a chunk of outputs at a time, it multiplies each element by that element of the transformed
## filters, transforms the products back, and runs the epilogue.
<%namespace file="parts.mako" import="*"/>\
<%namespace file="winograd_parts.mako" import="*"/>\
<%
  tiling, tile, result = blocking.tiling, blocking.tile, convolution.result
  inputs, outputs, count = convolution.inputs, convolution.outputs, tile.columns
  pool_rows, pool_columns = convolution.pool
  # Both are [element][channel][tile]. An odd pitch spreads the elements over the cache's sets.
  source_pitch, product_pitch = inputs * count | 1, blocking.chunk * count | 1
  products = kernel.scratch("products", tiling.area * product_pitch)
  sources = kernel.scratch("sources", tiling.area * source_pitch)
  matrices = tiling.matrices("result", convolution.transposed)
  shares = pieces(outputs, blocking.outputs)
  cell = Point("block", f"top / {pool_rows} + y", f"left / {pool_columns} + x", "chunk + k")

  def load_product(i, j, into):
      return f"{into} = {products}[({i * len(matrices[1][0])} + {j}) * {product_pitch} + k * {count} + t];"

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
      ${transform_source("c", lambda element: f"{sources}[{element} * {source_pitch} + c * {count} + t]")}
  }

  for (int chunk = first_output; chunk < last_output; chunk += ${blocking.chunk}) {
    const int output_count = min(${blocking.chunk}, last_output - chunk);
    for (int element = 0; element < ${tiling.area}; element++)
    for (int k = 0; k < output_count; k += ${tile.rows}) {
      ${sources.space} const floats *values = ${sources} + element * ${source_pitch};
      ${products.space} floats *tile = ${products} + element * ${product_pitch} + k * ${count};
      ${clear_tile(*tile)}
      ${multiply(tile, tiling.area, "element", "0", "chunk + k", "0", inputs, lambda column: f"values[c * {count} + {column}]")}
      ${store_tile(*tile, lambda row, column: f"tile[{row * count + column}]")}
    }

    for (int t = 0; t < min(${count}, tiles - first_tile); t++) {
      ${locate("first_tile + t")}
      for (int k = 0; k < output_count; k++) {
        floats values[${tiling.height}][${tiling.width}];
        ${transform(matrices, load_product, lambda i, j, value: f"values[{i}][{j}] = {value};")}
        for (int y = 0; y < ${tiling.height // pool_rows}; y++)
        for (int x = 0; x < ${tiling.width // pool_columns}; x++)
          if (${result.contains(f"top + y * {pool_rows}", f"left + x * {pool_columns}", cell.channel)})
            ${kernel.finish(result.unfold(cell), value)}
      }
    }
  }
}

## Winograd convolution, forward or transposed. A job transforms the source of a few tiles. Then,
## for a chunk of outputs at a time, it multiplies each element by that element of the transformed
## filters, transforms the products back, and runs the epilogue. With only one or two channels,
## the products are made as that last transform loads them.
<%namespace file="shared.mako" import="*"/>\
<%namespace file="cpu/parts.mako" import="*"/>\
<%namespace file="cpu/winograd_parts.mako" import="*"/>\
<%
  tiling, tile, result = blocking.tiling, blocking.tile, convolution.result
  inputs, outputs, count = convolution.inputs, convolution.outputs, tile.columns
  pool_rows, pool_columns = convolution.pool
  # Both are [element][tile][channel]. An odd pitch spreads the elements over the cache's sets.
  source_pitch, product_pitch = inputs * count | 1, blocking.chunk * count | 1
  products = None if blocking.shallow else kernel.scratch("products", tiling.area * product_pitch)
  sources = kernel.scratch("sources", tiling.area * source_pitch)
  matrices = tiling.matrices("result", convolution.transposed)
  shares = pieces(outputs, blocking.outputs)


  def load_product(i, j, into):
      element = f"({i * len(matrices[1][0])} + {j})"
      if not blocking.shallow:
          return f"{into} = {products}[{element} * {product_pitch} + t * {blocking.chunk} + k];"
      terms = (f"{sources}[{element} * {source_pitch} + {c}] * weights[({element} * {inputs} + {c}) * {lanes}]" for c in range(inputs))
      return f"{into} = {' + '.join(terms)};"

  cells = tiling.height // pool_rows, tiling.width // pool_columns
  steps = tiling.area * pieces(blocking.outputs, tile.rows) * convolution.terms

  def if_wanted(channel, statements):
      at = Point("block", f"top / {pool_rows} + y", f"left / {pool_columns} + x", channel)
      wanted = result.contains(f"top + y * {pool_rows}", f"left + x * {pool_columns}", channel)
      return f"if ({wanted}) {statements(at)}"

  def value(r, s):
      return f"values[y * {pool_rows} + {r}][x * {pool_columns} + {s}]"
%>\
const int tiles = ${convolution.live_blocks(kernel)} * ${tiling.count(convolution) // convolution.blocks};
${share("job", f"(tiles + {count - 1}) / {count} * {shares}")} {
  ${digits("job", "tile_share output_share", shares)}
  const int first_tile = tile_share * ${count}, first_output = output_share * ${blocking.outputs};
  const int last_output = first_output + ${taken("first_output", blocking.outputs, outputs)};
  % if ahead.enabled:
  ${ahead.restart()}
  ${ahead.want(count * prod(cells), blocking.outputs, capture(tile_pixel, "first_tile", *cells), if_wanted("first_output + c", lambda at: result.each(at, kernel.prefetch_finish, convolution.pool)))}
  ${want_source(f"(job + 1) / {shares} * {count}", count, "0", inputs)}
  % endif
  for (int t = 0; t < ${count}; t++) {
    ${locate_tile("min(first_tile + t, tiles - 1)", blocking.tiling)}
    for (int c = 0; c < ${inputs}; c++)
      ${transform_source("c", lambda element: f"{sources}[{element} * {source_pitch} + t * {inputs} + c]")}
  }

  for (int chunk = first_output; chunk < last_output; chunk += ${blocking.chunk}) {
    const int output_count = ${taken("chunk", blocking.chunk, "last_output")};
    % if not blocking.shallow:
    for (int element = 0; element < ${tiling.area}; element++)
    for (int k = 0; k < output_count; k += ${tile.rows}) {
      % for column in range(count):
      ${sources.space} const floats *values${column} = ${sources} + element * ${source_pitch} + ${column * inputs};
      % endfor
      ${products.space} floats *tile = ${products} + element * ${product_pitch} + k;
      ${clear_tile(tile)}
      ${multiply(tile, sources.space, tiling.area, "element", "0", "chunk + k", "0", inputs, outputs if convolution.transposed else inputs, steps)}
      ${store_tile(tile, lambda row, column: f"tile[{column * blocking.chunk + row}]")}
    }
    % endif

    for (int t = 0; t < ${taken("first_tile", count, "tiles")}; t++) {
      ${locate_tile("first_tile + t", blocking.tiling)}
      for (int k = 0; k < output_count; k++) {
        % if blocking.shallow:
        const uint filter = chunk + k;
        __global const float *weights = (__global const float *)(${filters} + filter / ${lanes} * ${tiling.area * inputs}) + filter % ${lanes};
        ${ahead.step(tiling.area * 4, blocking.outputs)}
        % endif
        floats values[${tiling.height}][${tiling.width}];
        ${transform(matrices, load_product, lambda i, j, value: f"values[{i}][{j}] = {value};")}
        for (int y = 0; y < ${cells[0]}; y++)
        for (int x = 0; x < ${cells[1]}; x++)
          ${if_wanted("chunk + k", lambda at: result.finish(kernel, at, value, convolution.pool))}
      }
    }
  }
}

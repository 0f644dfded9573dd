## Pieces that the Winograd kernels share.
<%namespace file="parts.mako" import="digits, want"/>

## Apply one matrix down the columns of a tile and another along its rows.
## `load(row, column, into)` and `store(row, column, value)` give statements.
<%def name="transform(matrices, load, store)">\
<% down, across = matrices %>\
{
  floats halfway[${len(down)}][${len(across[0])}];
  for (int j = 0; j < ${len(across[0])}; j++) {
    % for i in range(len(down[0])):
    floats d${i} = 0.0f;
    ${load(i, "j", f"d{i}")}
    % endfor
    ${product(down).statements}
    % for i, value in enumerate(product(down).rows):
    halfway[${i}][j] = ${value};
    % endfor
  }
  for (int i = 0; i < ${len(down)}; i++) {
    const floats ${", ".join(f"d{j} = halfway[i][{j}]" for j in range(len(across[0])))};
    ${product(across).statements}
    % for j, value in enumerate(product(across).rows):
    ${store("i", j, value)}
    % endfor
  }
}
</%def>

## Declare the block and the corner of a tile of the result.
<%def name="locate(number)">\
<% tiling, result = blocking.tiling, convolution.result %>\
${digits(number, "block tile_row tile_column", pieces(result.height, tiling.height), pieces(result.width, tiling.width))}
const int top = tile_row * ${tiling.height}, left = tile_column * ${tiling.width};
</%def>

## Transform what the located tile reads of one channel of the source, to `place(element)`.
<%def name="transform_source(channel, place, masked=False)">\
<%
  source = convolution.source
  above, before = convolution.margins
  matrices = blocking.tiling.matrices("data", convolution.transposed)

  def load(i, j, into):
      at = Point("block", f"top + {i - above}", f"left + {j} - {before}", channel)
      return f"if ({source.contains(*at[1:])}) {source.load(kernel, at, into, masked)}"
%>\
${transform(matrices, load, lambda i, j, value: f"{place(f'({i} * {len(matrices[1])} + {j})')} = {value};")}
</%def>

## Declare where `pixel` lies, counting through boxes at the corners of the tiles from `first` on.
<%def name="tile_pixel(first, height, width, down=0, across=0)">\
${digits("pixel", "t y x", height, width)}
${locate(f"{first} + t")}
const int row = top + y + ${down}, column = left + x + ${across};
</%def>

## List the source of `count` tiles, less the columns that each shares with the one before it.
<%def name="want_source(first_tile, count, first_channel, channels)">\
<%
  tiling, (above, before) = blocking.tiling, convolution.margins
  height = tiling.height + tiling.rows - 1
  place = capture(tile_pixel, first_tile, height, tiling.width, -above, tiling.columns - 1 - before)
%>\
${want(convolution.source, count * height * tiling.width, first_channel, channels, place)}
</%def>

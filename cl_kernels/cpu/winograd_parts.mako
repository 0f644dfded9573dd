## Pieces that the Winograd kernels share.
<%namespace file="shared.mako" import="digits, locate_tile, transform"/>
<%namespace file="cpu/parts.mako" import="want"/>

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
${locate_tile(f"{first} + t", blocking.tiling)}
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

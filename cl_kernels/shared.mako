## Pieces that both schedules use.

## Declare `names` as the digits of `number`. The first has no limit; the others count to `sizes`.
<%def name="digits(number, names, *sizes)">\
% for place, name in enumerate(names.split()):
const int ${name} = (uint)(${number}) / ${prod(sizes[place:])}${f" % {sizes[place - 1]}" if place else ""};
% endfor
</%def>

## From the `totals` of ADD_MOMENTS and its `pivot`, store the count, the mean, and the sum of
## squares about that mean.
<%def name="moments(store)">\
const floats shift = totals[0] > 0.0f ? totals[1] / totals[0] : (floats)(0.0f);
% for field, value in enumerate(["totals[0]", "pivot + shift", "totals[2] - shift * totals[1]"]):
${store(field, value)}
% endfor
</%def>

## A register tile is the accumulators a<row>_<column>. One step adds an outer product to it.
<%def name="clear_tile(tile)">\
% for row in range(tile.rows):
floats ${", ".join(f"a{row}_{column} = 0.0f" for column in range(tile.columns))};
% endfor
</%def>

## The whole vectors stay in registers, and the broadcast numbers pass through one.
<%def name="tile_step(tile, row_value, column_value)">\
<%
  sides = [(tile.columns, column_value), (tile.rows, row_value)]
  (held, held_value), (passing, passing_value) = sides[::-1] if tile.crosswise else sides
  accumulator = "a{0}_{1}" if tile.crosswise else "a{1}_{0}"
%>\
{
  % for i in range(held):
  const floats held${i} = ${held_value(i)};
  % endfor
  % for j in range(passing):
  const floats passing${j} = ${passing_value(j)};
  ${" ".join(f"{accumulator.format(i, j)} += passing{j} * held{i};" for i in range(held))}
  % endfor
}
</%def>

<%def name="store_tile(tile, place, operator='=')">\
% for column in range(tile.columns):
% for row in range(tile.rows):
${place(row, column)} ${operator} a${row}_${column};
% endfor
% endfor
</%def>

## Apply one matrix down the columns of a tile and another along its rows.
## `load(row, column, into)` and `store(row, column, value)` give statements.
<%def name="transform(matrices, load, store)">\
<% down, across = matrices %>\
{
  floats halfway[${len(down)}][${len(across[0])}];
  ${kernel.unroll}
  for (int j = 0; j < ${len(across[0])}; j++) {
    floats ${", ".join(f"d{i} = 0.0f" for i in range(len(down[0])))};
    ${kernel.apart("j")} {
      % for i in range(len(down[0])):
      ${load(i, "j", f"d{i}")}
      % endfor
    }
    ${product(down).statements}
    % for i, value in enumerate(product(down).rows):
    halfway[${i}][j] = ${value};
    % endfor
  }
  ${kernel.unroll}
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
<%def name="locate_tile(number, tiling)">\
<% result = convolution.result %>\
${digits(number, "block tile_row tile_column", pieces(result.height, tiling.height), pieces(result.width, tiling.width))}
const int top = tile_row * ${tiling.height}, left = tile_column * ${tiling.width};
</%def>

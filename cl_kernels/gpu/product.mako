## A matrix product. Its results are `sizes.vectors` vectors for each of `sizes.scalars` numbers.
## A work-group stages `tile.terms` terms of both sides in local memory, as [term][position], and
## fetches the next ones into registers while it multiplies. Its results then go back through local
## memory, where the slices are added and neighbouring work-items take neighbouring scalars.
<%namespace file="shared.mako" import="clear_tile, digits, store_tile, tile_step"/>
<%namespace file="gpu/parts.mako" import="start_sums"/>

<%def name="locate_group()">\
${digits("group", "vector_tile part product scalar_tile", *counts[1:])}
const int first_vector = vector_tile * ${tile.vectors}, first_scalar = scalar_tile * ${tile.scalars};
</%def>

## Visit this work-item's share `n` of one side's staged vectors. If the side's lanes hold terms,
## a vector is four terms of one position; else it is four positions of one term.
<%def name="each_load(width, lanes_hold_terms)">\
#pragma unroll
for (int n = 0; n < ${pieces(tile.terms * width, tile.items)}; n++) {
  const int load = n * ${tile.items} + item;
  const bool mine = ${"true" if tile.terms * width % tile.items == 0 else f"load < {tile.terms * width}"};
  % if lanes_hold_terms:
  ${digits("load", "quad across", 4 * width)}
  const int down = quad * 4;
  % else:
  ${digits("load", "across down", tile.terms)}
  % endif
  ${caller.body()}
}
</%def>

## Each of `sides` is whether its lanes hold terms, and a definition that loads `into` what it has
## for a `term` at a `position`, if that is `wanted`. `finish(value)` takes a `cell` of the pool at
## a `scalar`, given an expression for each vector of the cell. `leave()` puts away a slot's sums.
<%def name="multiply(terms, sides, finish, leave)">\
<%
  widths, quads = tile.widths, tile.scalars // 4
  pitches = [width | 1 for width in widths]
  starts = 0, tile.terms * pitches[0]
  steps = pieces(pieces(sizes.terms, tile.terms), counts[1])
  space, barrier = ("__local", "barrier(CLK_LOCAL_MEM_FENCE);") if tile.items > 1 else ("", "")
  finishing = min(tile.scalars, tile.items)

  def value(tap):
      first = f"within % 4 * {tile.plane} + (own * {sizes.pooled} + {tap}) * {quads} + within / 4"
      return "(" + " + ".join(f"staged[{first} + {slice * tile.vector_items * quads}]" for slice in range(tile.slices)) + ")"
%>\
<%def name="fetch()">\
% for side, (lanes_hold_terms, load) in enumerate(sides):
<%call expr="each_load(widths[side], lanes_hold_terms)">
  const int term = first_term + down;
  const int position = ${("first_vector * 4", "first_scalar")[side] if lanes_hold_terms else ("first_vector", "first_scalar / 4")[side]} + across;
  const bool wanted = mine && term < last_term;
  ${load(f"next{side}[n]")}
</%call>
% endfor
</%def>\
<%def name="each_slot()">\
#pragma unroll
for (int slot = 0; slot < ${slots}; slot++) {
  const int within = slot * ${finishing} + (uint)item % ${finishing}, scalar = first_scalar + within;
  if (finisher < ${tile.finishers} && within < ${tile.scalars} && scalar < ${sizes.scalars} && vector_tile < ${counts[0]}) {
    ${caller.body()}
  }
}
</%def>\
${digits("item", "slice vector_item scalar_item", tile.vector_items, tile.scalar_items)}
int first_term = part * ${steps * tile.terms};
const int last_term = min(${terms}, first_term + ${steps * tile.terms});
floats ${", ".join(f"next{side}[{pieces(tile.terms * width, tile.items)}]" for side, width in enumerate(widths))};
${clear_tile(tile)}
${fetch()}
## At least one turn, even with no terms, so that every path passes the same barriers.
#pragma unroll 1
do {
  % for side, (lanes_hold_terms, _) in enumerate(sides):
  <%call expr="each_load(widths[side], lanes_hold_terms)">
    % if lanes_hold_terms:
    ${space} float *to = (${space} float *)(staged + ${starts[side]} + down * ${pitches[side]}) + across;
    if (mine) { ${" ".join(f"to[{lane * 4 * pitches[side]}] = next{side}[n].s{lane};" for lane in range(4))} }
    % else:
    if (mine) staged[${starts[side]} + down * ${pitches[side]} + across] = next${side}[n];
    % endif
  </%call>
  % endfor
  ${barrier}
  first_term += ${tile.terms};
  ${fetch() if steps > 1 else ""}
  #pragma unroll
  for (int own = 0; own < ${tile.depth}; own++) {
    const int down = slice * ${tile.depth} + own;
    % for quad in range(tile.rows // 4):
    const floats quad${quad} = staged[${starts[1] + quad * tile.scalar_items} + down * ${pitches[1]} + scalar_item];
    % endfor
    ${tile_step(tile, lambda row: f"(floats)(quad{row // 4}.s{row % 4})",
                lambda column: f"staged[{column * tile.vector_items} + down * {pitches[0]} + vector_item]")}
  }
  ${barrier}
} while (${"first_term < last_term" if steps > 1 else "false"});

const int finisher = (uint)item / ${finishing};
${start_sums()}
for (int pass = 0; pass < ${tile.columns}; pass++) {
  ${space} floats *to = staged + (slice * ${tile.vector_items} + vector_item) * ${quads} + scalar_item;
  % for row in range(tile.rows):
  to[${row % 4 * tile.plane + row // 4 * tile.scalar_items}] = ${"".join(f"pass == {column} ? a{row}_{column} : " for column in range(1, tile.columns))}a${row}_0;
  % endfor
  ${barrier}
  <%call expr="each_slot()">
    for (int own = finisher; own < ${tile.vector_items // sizes.pooled}; own += ${tile.finishers}) {
      const int cell = (vector_tile * ${tile.columns} + pass) * ${tile.vector_items // sizes.pooled} + own;
      if (cell < ${sizes.vectors // sizes.pooled}) { ${finish(value)} }
    }
  </%call>
  ${barrier}
}
% if kernel.reductions:
<%call expr="each_slot()">${leave()}</%call>
% endif
</%def>

## Hand a result to the epilogue, or leave it as one of several parts.
<%def name="deliver(image, at, value)">\
% if parts:
${kernel.store(parts, f"part * {parts.vectors // counts[1]} + {image.unfold(at).index(anchor.shape)}", value("0", "0"))}
% else:
${image.finish(kernel, at, value)}
% endif
</%def>

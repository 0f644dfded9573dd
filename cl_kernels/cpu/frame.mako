## What surrounds every kernel's body: scratch, and the start and end of its sums.
<%namespace file="shared.mako" import="moments"/>\
<%namespace file="cpu/parts.mako" import="add_lanes"/>\
<% channel_blocks = pieces(kernel.group.shape.channels, lanes) %>\
<%include file="signature.mako"/>
  const int worker = get_global_id(0);
  % for scratch in kernel.scratches:
  % if scratch.origin:
  __global floats *${scratch} = ${scratch.origin} + worker * ${scratch.vectors};
  % else:
  __local floats ${scratch}[${scratch.vectors}];
  % endif
  % endfor
  % if kernel.prefetcher.enabled:
  ${kernel.scratches[-1].space} ulong *list = (${kernel.scratches[-1].space} ulong *)wanted;
  const long capacity = ${kernel.prefetcher.capacity}, job_cycles = ${kernel.prefetcher.cycles};
  long credit;
  int listed, fetched;
  % endif
  % for reduction in kernel.reductions:
  for (int i = 0; i < ${reduction.vectors * channel_blocks * lanes}; i++) ${reduction.running}[i] = 0.0f;
  % endfor

${body}
  % if kernel.streamed:
  ## Streamed stores are weakly ordered.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  % endif

  % for reduction in kernel.reductions:
  for (int block = 0; block < ${channel_blocks}; block++) {
    % if reduction.moments:
    <% sums = f"{reduction.running}[(block * {lanes} + {{}}) * 4 + {{}}]" %>
    floats totals[3];
    for (int field = 0; field < 3; field++)
      ${add_lanes([sums.format(lane, "field + 1") for lane in range(lanes)], "totals[field]")}
    const floats pivot = (floats)(${", ".join(sums.format(lane, 0) + ".s0" for lane in range(lanes))});
    ${moments(lambda field, value: f"{reduction.result}[(worker * 3 + {field}) * {channel_blocks} + block] = {value};")}
    % else:
    ${add_lanes([f"{reduction.running}[block * {lanes} + {lane}]" for lane in range(lanes)],
                f"{reduction.result}[worker * {channel_blocks} + block]")}
    % endif
  }
  % endfor
}

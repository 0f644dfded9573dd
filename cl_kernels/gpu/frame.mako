## What surrounds every kernel's body. A work-group beyond the last one must write nothing:
## that is how a kernel is tried out.
<%include file="signature.mako"/>
  % if kernel.staged:
  ${"__local " * (kernel.group_size > 1)}floats staged[${kernel.staged}];
  % endif
  const int item = get_local_id(0);
  const int group = get_group_id(0) + (uint)get_global_offset(0) / ${kernel.group_size};
${kernel.body}
}

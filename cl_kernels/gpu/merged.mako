## Several kernels in one. Every work-group passes through them all, so that no barrier lies under
## a condition, but each has work in one strand only.
<%def name="run(kernel, number)">\
{
  const int group = ${number};
  % for setting, (kind, name) in kernel.settings.items():
  const ${kind} ${name} = all_${merged.setting(setting, kind)};
  % endfor
  % for tensor, name in kernel.pointers.items():
  __global ${"const " * (tensor not in kernel.written)}floats *${name} = all_${merged.pointer(tensor, write=tensor in kernel.written)};
  % endfor
${kernel.body}
}
</%def>\
<%def name="bodies()">\
% for number, strand in enumerate(strands):
<% first = sum(widths[:number]) %>\
% if len(strand) == 1:
${run(strand[0], f"all_group - {first}")}
% else:
% for kernel in strand:
for (int share = 0; share < ${kernel.workers}; share++)
  ${run(kernel, f"all_group == {first} ? share : -1")}
barrier(CLK_GLOBAL_MEM_FENCE);
% endfor
% endif
% endfor
</%def>\
<% text = capture(bodies) %>\
## The kernels' own names for their arguments hide those of the whole.
const int all_group = group;
% for kind, name in merged.settings.values():
const ${kind} all_${name} = ${name};
% endfor
% for tensor, name in merged.pointers.items():
__global ${"const " * (tensor not in merged.written)}floats *all_${name} = ${name};
% endfor
${text}

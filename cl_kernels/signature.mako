## A kernel's head. It leaves the body open, with each pointer moved to its tensor.
<%
  arguments = [f"const {kind} {name}" for kind, name in kernel.settings.values()]
  for tensor, name in kernel.pointers.items():
      constness = "" if tensor in kernel.written else "const "
      # Compilers move accesses through a restricted pointer across barriers.
      alone = "" if kernel.shares_writes else "restrict "
      arguments += [f"__global {constness}floats *{alone}{name}", f"const int {name}_offset"]
%>\
__kernel __attribute__((reqd_work_group_size(${kernel.group_size}, 1, 1)))
void KERNEL_NAME(${", ".join(arguments)}) {
  % for name in kernel.pointers.values():
  ${name} += ${name}_offset;
  % endfor

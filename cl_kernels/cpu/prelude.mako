## What the CPU's kernels may use.
<% lanes = target.lanes %>\
## Neighbouring lanes added: those of `a` fill the lower half, those of `b` the upper.
#define ADD_PAIRS(a, b) (${joined("ab", range(0, lanes, 2))} + ${joined("ab", range(1, lanes, 2))})

## OpenCL's own `prefetch` does nothing on the CPU runtimes.
% if target.memory_hints:
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#define STREAM(value, address) __builtin_nontemporal_store(value, address)
#define WANT(address) if (listed < capacity) list[listed++] = (size_t)(address)
#define FETCH_SOME(cycles)                                                   ${"\\"}
  for (credit += (long)listed * cycles; credit >= job_cycles && fetched < listed; credit -= job_cycles, fetched++) ${"\\"}
    for (int line = 0; line < ${RUN * lanes // 16}; line++) PREFETCH(list[fetched] + line * 64)
% else:
#define PREFETCH(address)
% endif

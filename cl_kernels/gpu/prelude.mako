## What the GPU's kernels may use.

## Every work-item calls this, and gets the sum of `count` work-items' values: its own, and those
## `apart` from it. Two calls add up a large team. That takes fewer barriers than halving in a loop,
## which Intel's compiler for CPUs gets wrong.
INLINE floats team_sum(__local floats *staged, floats own, uint item, uint count, uint apart) {
  staged[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint first = item - item / apart % count * apart;
  floats total = 0.0f;
  for (uint member = 0; member < count; member++) total += staged[first + member * apart];
  barrier(CLK_LOCAL_MEM_FENCE);
  return total;
}

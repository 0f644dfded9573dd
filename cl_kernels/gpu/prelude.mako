## What the GPU's kernels may use.

## Every work-item calls this, and gets the sum over its team: those `apart` from each other.
INLINE floats team_sum(__local floats *staged, floats own, int item, int apart) {
  staged[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  int reach = get_local_size(0) / 2;
  do {
    if (item < reach) staged[item] += staged[item + reach];
    barrier(CLK_LOCAL_MEM_FENCE);
    reach /= 2;
  } while (reach >= apart);
  const floats total = staged[item % apart];
  barrier(CLK_LOCAL_MEM_FENCE);
  return total;
}

## A whole program: what every kernel may use, then the kernels.
<% lanes = target.lanes %>\
typedef float${lanes} floats;
typedef int${lanes} ints;
typedef uint${lanes} uints;
#define to_ints convert_int${lanes}
#define to_floats convert_float${lanes}
#define INLINE static inline __attribute__((always_inline))
#define LANE (ints)(${", ".join(map(str, range(lanes)))})

## Every lane gets the sum, or the largest, of all the lanes.
% for name, formula in ("lane_sum", "x + other"), ("lane_max", "(other > x) | (other != other) ? other : x"):
INLINE floats ${name}(floats x) {
  floats other;
  % for bit in range(lanes.bit_length() - 1):
  other = x.s${"".join(f"{lane ^ 1 << bit:x}" for lane in range(lanes))};
  x = ${formula};
  % endfor
  return x;
}
% endfor

${prelude}
#define ADD_SUM(sums, channel, value, alive) sums[channel] += alive ? value : (floats)(0.0f)

## Moments are taken about the first value seen, so a large mean costs no digits of the variance.
## A channel has four vectors: that pivot, the count, the sum, and the sum of squares.
#define ADD_MOMENTS(sums, channel, value, alive) {                              ${"\\"}
  if (sums[(channel) * 4 + 1].s0 == 0.0f) sums[(channel) * 4] = value.s0;       ${"\\"}
  const floats difference = alive ? value - sums[(channel) * 4] : (floats)(0.0f); ${"\\"}
  sums[(channel) * 4 + 1] += alive ? (floats)(1.0f) : (floats)(0.0f);           ${"\\"}
  sums[(channel) * 4 + 2] += difference;                                        ${"\\"}
  sums[(channel) * 4 + 3] += difference * difference;                           ${"\\"}
}

<%def name="scramble(name)">\
  % for shift, factor in (16, "0x7feb352du"), (15, "0x846ca68bu"):
  ${name} = (${name} ^ ${name} >> ${shift}) * ${factor};
  % endfor
  ${name} ^= ${name} >> 16;
</%def>\
INLINE floats uniform_floats(floats keys, uint stream, uint element) {
  uint place = element + stream * 0x9e3779b9u;
  uints bits = as_uint${lanes}(keys) + stream;
  ${scramble("place")}
  ${scramble("bits")}
  bits ^= place;
  ${scramble("bits")}
  return to_floats(as_int${lanes}(bits >> 8)) * 0x1p-24f;
}

% for source, name in names.items():
${source.replace("KERNEL_NAME", name)}
% endfor

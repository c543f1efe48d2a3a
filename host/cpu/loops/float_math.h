/* cl/math.cl as C: wf_exp, wf_tanh and the rest, always inlined so that a loop over them is vectorised. */
#ifndef WF_FLOAT_MATH_H
#define WF_FLOAT_MATH_H

#include <math.h>
#include <stdint.h>

#define WF_INLINE static inline __attribute__((always_inline))

/* The bits of `value`, of type `from`, as a `to` of the same size. */
#define WF_REINTERPRET(from, to, value)                                                                                \
    (((union {                                                                                                         \
         from source;                                                                                                  \
         to result;                                                                                                    \
     }){.source = (value)})                                                                                            \
         .result)

WF_INLINE uint32_t wf_bits_of_float(float value) {
    return WF_REINTERPRET(float, uint32_t, value);
}

#define T float
#define I int32_t
#define U uint32_t
#define AS_T(x) WF_REINTERPRET(uint32_t, float, (uint32_t)(x))
#define AS_I(x) ((int32_t)AS_U(x))
#define AS_U(x) _Generic(x, float : wf_bits_of_float((float)(x)), default : (uint32_t)(x))
#define TO_T(i) ((float)(i))
#define FUSED __builtin_fmaf
#define ANY(comparison) (comparison)
#define OWN(name) wf_##name
#define FUNCTION WF_INLINE
#include "cl/math.cl"
#undef T
#undef I
#undef U
#undef AS_T
#undef AS_I
#undef AS_U
#undef TO_T
#undef FUSED
#undef ANY
#undef OWN
#undef FUNCTION

#endif

/* The elementwise primitives. Operands broadcast as in NumPy and must share a dtype.
 * Integer arithmetic wraps. f16 and bf16 are computed in f32 and rounded after each op.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_ELEMENTWISE_H
#define WEFT_ELEMENTWISE_H

#include "weft/core.h"

WEFT_API weft_tensor *weft_add(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_sub(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_mul(weft_tensor *a, weft_tensor *b);
/* Integers truncate; x / 0 is 0, and the lowest value / -1 is itself. */
WEFT_API weft_tensor *weft_div(weft_tensor *a, weft_tensor *b);
/* The remainder of weft_div, with the sign of a; for integers, x % 0 is 0. */
WEFT_API weft_tensor *weft_rem(weft_tensor *a, weft_tensor *b);
/* NaN wins, as in NumPy. */
WEFT_API weft_tensor *weft_maximum(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_minimum(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_neg(weft_tensor *x);
WEFT_API weft_tensor *weft_abs(weft_tensor *x);

/* Floats only. weft_round sends ties to even. */
WEFT_API weft_tensor *weft_pow(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_atan2(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_sqrt(weft_tensor *x);
WEFT_API weft_tensor *weft_exp(weft_tensor *x);
WEFT_API weft_tensor *weft_expm1(weft_tensor *x);
WEFT_API weft_tensor *weft_log(weft_tensor *x);
WEFT_API weft_tensor *weft_log1p(weft_tensor *x);
WEFT_API weft_tensor *weft_tanh(weft_tensor *x);
WEFT_API weft_tensor *weft_erf(weft_tensor *x);
WEFT_API weft_tensor *weft_sin(weft_tensor *x);
WEFT_API weft_tensor *weft_cos(weft_tensor *x);
WEFT_API weft_tensor *weft_tan(weft_tensor *x);
WEFT_API weft_tensor *weft_asin(weft_tensor *x);
WEFT_API weft_tensor *weft_acos(weft_tensor *x);
WEFT_API weft_tensor *weft_atan(weft_tensor *x);
WEFT_API weft_tensor *weft_sinh(weft_tensor *x);
WEFT_API weft_tensor *weft_cosh(weft_tensor *x);
WEFT_API weft_tensor *weft_asinh(weft_tensor *x);
WEFT_API weft_tensor *weft_acosh(weft_tensor *x);
WEFT_API weft_tensor *weft_atanh(weft_tensor *x);
WEFT_API weft_tensor *weft_floor(weft_tensor *x);
WEFT_API weft_tensor *weft_ceil(weft_tensor *x);
WEFT_API weft_tensor *weft_trunc(weft_tensor *x);
WEFT_API weft_tensor *weft_round(weft_tensor *x);

/* Comparisons give bool. */
WEFT_API weft_tensor *weft_equal(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_not_equal(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_less(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_less_equal(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_greater(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_greater_equal(weft_tensor *a, weft_tensor *b);

/* Logical on bool, bitwise on integers. */
WEFT_API weft_tensor *weft_and(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_or(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_xor(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_not(weft_tensor *x);
/* A count that is negative or at least the width shifts every bit out. Signed values shift in their sign. */
WEFT_API weft_tensor *weft_shift_left(weft_tensor *a, weft_tensor *b);
WEFT_API weft_tensor *weft_shift_right(weft_tensor *a, weft_tensor *b);

/* `condition` is bool. */
WEFT_API weft_tensor *weft_select(weft_tensor *condition, weft_tensor *if_true, weft_tensor *if_false);

/* Float to integer truncates and saturates, NaN giving 0. Integer to integer wraps. To bool is x != 0. */
WEFT_API weft_tensor *weft_cast(weft_tensor *x, weft_dtype dtype);
/* The same bits under another dtype of the same size, other than bool. */
WEFT_API weft_tensor *weft_bitcast(weft_tensor *x, weft_dtype dtype);

#endif

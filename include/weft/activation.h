/* Activation functions. None overflows on the way to a finite result; f16 and bf16 are rounded once, at the end.
 * All but weft_relu and weft_prelu take floats only.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_ACTIVATION_H
#define WEFT_ACTIVATION_H

#include "weft/core.h"

WEFT_API weft_tensor *weft_relu(weft_tensor *x);
/* x < 0 ? slope * x : x */
WEFT_API weft_tensor *weft_leaky_relu(weft_tensor *x, double slope);
WEFT_API weft_tensor *weft_prelu(weft_tensor *x, weft_tensor *slope);
/* x > 0 ? x : alpha * (exp(x) - 1) */
WEFT_API weft_tensor *weft_elu(weft_tensor *x, double alpha);
/* scale * elu(x, alpha); the usual values are 1.6732632 and 1.0507010. */
WEFT_API weft_tensor *weft_selu(weft_tensor *x, double alpha, double scale);
/* x > 0 ? x : alpha * (exp(x / alpha) - 1) */
WEFT_API weft_tensor *weft_celu(weft_tensor *x, double alpha);
WEFT_API weft_tensor *weft_sigmoid(weft_tensor *x);
/* clip(slope * x + offset, 0, 1) */
WEFT_API weft_tensor *weft_hard_sigmoid(weft_tensor *x, double slope, double offset);
/* x * hard_sigmoid(x, 1/6, 1/2) */
WEFT_API weft_tensor *weft_hard_swish(weft_tensor *x);
/* x * sigmoid(x) */
WEFT_API weft_tensor *weft_silu(weft_tensor *x);
/* The exact form, by erf, and the approximation by tanh. */
WEFT_API weft_tensor *weft_gelu(weft_tensor *x);
WEFT_API weft_tensor *weft_gelu_tanh(weft_tensor *x);
/* log(1 + exp(x)) */
WEFT_API weft_tensor *weft_softplus(weft_tensor *x);
/* x / (1 + |x|) */
WEFT_API weft_tensor *weft_softsign(weft_tensor *x);
/* x * tanh(softplus(x)) */
WEFT_API weft_tensor *weft_mish(weft_tensor *x);

WEFT_API weft_tensor *weft_softmax(weft_tensor *x, int axis);
WEFT_API weft_tensor *weft_log_softmax(weft_tensor *x, int axis);

#endif

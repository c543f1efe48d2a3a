/* The primitives that combine elements. f16 and bf16 accumulate in f32; integers keep their dtype and wrap.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_REDUCE_H
#define WEFT_REDUCE_H

#include "weft/core.h"

typedef enum weft_reduction { WEFT_SUM, WEFT_PRODUCT, WEFT_MAX, WEFT_MIN } weft_reduction;

/* Reduces exactly the listed axes, each of which stays with extent 1. Over no elements the result is the identity:
 * 0, 1, or the dtype's lowest or highest value. WEFT_MAX and WEFT_MIN pass NaN on, and on bool are any and all. */
WEFT_API weft_tensor *weft_reduce(weft_tensor *x, weft_reduction reduction, weft_dims axes);

/* The sum of a * b over the listed axes, each of which stays with extent 1, without forming the product.
 * a and b have one rank and broadcast by their axes of extent 1. It is fastest with the weights as b, and with the
 * summed axis along which a is contiguous (a convolution's channels) after the other summed axes. */
WEFT_API weft_tensor *weft_contract(weft_tensor *a, weft_tensor *b, weft_dims axes);

#endif

/* Picking and masking elements by position. Indices are of any integer dtype, and as for weft_take_along.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_INDEXING_H
#define WEFT_INDEXING_H

#include "weft/core.h"

/* The last axis of `indices` holds coordinates along the axes of x that follow its first `batch_axes`, which the two
 * share. The result has the other axes of `indices`, then the remaining ones of x. */
WEFT_API weft_tensor *weft_take_nd(weft_tensor *x, weft_tensor *indices, int batch_axes);

/* `size` elements along `axis`, from the one integer in `start`, which may change between a program's runs without a
 * new trace. A crop that leaves the axis fails the evaluation. */
WEFT_API weft_tensor *weft_crop(weft_tensor *x, int axis, weft_tensor *start, int64_t size);

/* A bool tensor with a new `axis` of `depth`, true at each index. One outside [0, depth) sets nothing. */
WEFT_API weft_tensor *weft_one_hot(weft_tensor *indices, int64_t depth, int axis);

/* A matrix with ones where column - row is `diagonal`. */
WEFT_API weft_tensor *weft_eye(weft_context *context, weft_dtype dtype, int64_t rows, int64_t columns,
                               int64_t diagonal);

/* Zeroes the matrices in the last two axes where column - row is under, or over, `diagonal`. */
WEFT_API weft_tensor *weft_triu(weft_tensor *x, int64_t diagonal);
WEFT_API weft_tensor *weft_tril(weft_tensor *x, int64_t diagonal);

#endif

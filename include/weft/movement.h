/* The primitives that rearrange elements. They become index arithmetic in the kernel that reads them.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_MOVEMENT_H
#define WEFT_MOVEMENT_H

#include "weft/core.h"

/* One dimension may be -1, and is inferred. */
WEFT_API weft_tensor *weft_reshape(weft_tensor *x, weft_dims shape);

/* Axis i of the result is axis order.at[i] of x. */
WEFT_API weft_tensor *weft_permute(weft_tensor *x, weft_dims order);

/* Broadcasts x to `shape`. */
WEFT_API weft_tensor *weft_expand(weft_tensor *x, weft_dims shape);

/* x[start:stop:step] along one axis, as in Python: negative bounds count from the end, and all are clamped.
 * INT64_MAX, or INT64_MIN for a negative step, stops after the last element. */
WEFT_API weft_tensor *weft_slice(weft_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);

/* Adds `value` before and after along one axis; a negative amount crops.
 * For an integer dtype, an infinite value stands for its lowest or highest. */
WEFT_API weft_tensor *weft_pad(weft_tensor *x, int axis, int64_t before, int64_t after, double value);

/* Sliding windows: `axis` becomes the window's position and a new last axis, of `size`, the place within it. */
WEFT_API weft_tensor *weft_window(weft_tensor *x, int axis, int64_t size, int64_t stride, int64_t dilation);

WEFT_API weft_tensor *weft_concat(size_t count, weft_tensor *const *parts, int axis);

/* NumPy's take_along_axis: `indices` is of an integer dtype and x's rank, and the other axes broadcast.
 * Negative indices count from the end. One out of range fails the evaluation. */
WEFT_API weft_tensor *weft_take_along(weft_tensor *x, weft_tensor *indices, int axis);

#endif

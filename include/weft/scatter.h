/* Copies of a tensor with some elements changed. Updates of one element apply in row-major order on every device.
 * Indices are of any integer dtype; negative ones count from the end, and one out of range fails the evaluation.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_SCATTER_H
#define WEFT_SCATTER_H

#include "weft/core.h"

/* How an update meets the element. WEFT_UPDATE_MAX and WEFT_UPDATE_MIN pass NaN on. */
typedef enum weft_update {
    WEFT_UPDATE_REPLACE = 0,
    WEFT_UPDATE_ADD,
    WEFT_UPDATE_MUL,
    WEFT_UPDATE_MAX,
    WEFT_UPDATE_MIN
} weft_update;

/* The reverse of weft_take_along: `indices` has x's rank and broadcasts to it outside `axis`, and `updates`
 * broadcasts to the shape that taking would give. */
WEFT_API weft_tensor *weft_put_along(weft_tensor *x, weft_tensor *indices, weft_tensor *updates, int axis,
                                     weft_update how);
/* The reverse of weft_take, in the same way. */
WEFT_API weft_tensor *weft_put(weft_tensor *x, weft_tensor *indices, weft_tensor *updates, int axis, weft_update how);
/* The reverse of weft_take_nd without batch axes. */
WEFT_API weft_tensor *weft_put_nd(weft_tensor *x, weft_tensor *indices, weft_tensor *updates, weft_update how);

/* x with `part`, which has x's shape outside `axis`, in place of the elements from `start` on. The start is an integer
 * tensor, so it can change between runs; it broadcasts to x, with extent 1 along `axis`. A part that would begin
 * before x or end after it fails the evaluation, unless it `wraps` around the axis. */
WEFT_API weft_tensor *weft_slice_update(weft_tensor *x, weft_tensor *part, weft_tensor *start, int axis, bool wraps);

/* NumPy's histogram: the i64 counts of all of x in equal bins. The last bin includes `high`; NaN is in none. */
WEFT_API weft_tensor *weft_histogram(weft_tensor *x, int64_t bins, double low, double high);

#endif

/* Sorting along an axis of fewer than 2^31 elements. Equal elements keep their order in both directions.
 * As in NumPy, NaN is greater than any number, and -0 equals 0.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_SORT_H
#define WEFT_SORT_H

#include "weft/core.h"

typedef enum weft_order { WEFT_ASCENDING = 0, WEFT_DESCENDING } weft_order;

WEFT_API weft_tensor *weft_sort(weft_tensor *x, int axis, weft_order order);
/* The i64 indices that weft_take_along sorts x with. */
WEFT_API weft_tensor *weft_argsort(weft_tensor *x, int axis, weft_order order);
/* The first k of those indices, without sorting the rest: WEFT_DESCENDING finds the largest elements. */
WEFT_API weft_tensor *weft_top_k(weft_tensor *x, int64_t k, int axis, weft_order order);

#endif

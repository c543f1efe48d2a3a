/* Ops whose result has a size that depends on the data, for inputs of fewer than 2^31 elements. Each evaluates that
 * size when it is called. In a program the size is a guard, so a run with a new one traces again: see program.h.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_SELECTION_H
#define WEFT_SELECTION_H

#include "weft/core.h"

/* The i64 coordinates [rank, count] of the elements that are not 0, in row-major order. */
WEFT_API weft_tensor *weft_nonzero(weft_tensor *x);

/* The slices along `axis` for which the vector `condition` is not 0. It may be shorter than the axis. */
WEFT_API weft_tensor *weft_compress(weft_tensor *x, weft_tensor *condition, int axis);

/* i64 vectors. */
typedef struct weft_unique_indices {
    weft_tensor *first;   /* where in x each distinct slice first occurs */
    weft_tensor *inverse; /* which of them each slice of x is */
    weft_tensor *counts;  /* how often each occurs */
} weft_unique_indices;

/* The distinct slices along `axis`, in the order of their first occurrence, or `sorted` as by weft_sort with the first
 * element deciding first. NaNs equal each other. `indices` may be NULL; on failure it gets the error tensor. */
WEFT_API weft_tensor *weft_unique(weft_tensor *x, int axis, bool sorted, weft_unique_indices *indices);

/* Of boxes [images, count, 4], each two opposite corners, with scores [images, classes, count]: takes for each class
 * at most `most` boxes that score over `least_score`, best first, passing over one whose intersection over union with
 * a box already taken exceeds `most_overlap`. Computes in f32. Gives i64 rows of (image, class, box). */
WEFT_API weft_tensor *weft_non_max_suppression(weft_tensor *boxes, weft_tensor *scores, int64_t most,
                                               double most_overlap, double least_score);

#endif

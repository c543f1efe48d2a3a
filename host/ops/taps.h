/* Interpolation at positions that are tensors: per axis, a few neighbours and their weights. */
#ifndef WF_TAPS_H
#define WF_TAPS_H

#include "ops/compose.h"

enum { WF_MOST_TAPS = 4, WF_MOST_SAMPLED_AXES = 6, WF_LONGEST_SAMPLED_AXIS = 1 << 29 };

typedef struct wf_taps {
    int count;
    int64_t extent;
    weft_tensor *index[WF_MOST_TAPS];  /* i32, always inside the axis */
    weft_tensor *weight[WF_MOST_TAPS]; /* NULL for 1 */
    weft_tensor *inside[WF_MOST_TAPS]; /* where the neighbour is not a zero of the border; NULL for everywhere */
} wf_taps;

/* The error for `op` unless x is [N, C, spatial...] with one to six spatial axes that can be sampled; else NULL. */
weft_tensor *wf_unsampleable(const char *op, weft_tensor *x);

/* `position` is f32 or f64. */
wf_taps wf_taps_at(weft_tensor *position, int64_t extent, weft_sample_options options);

/* Combines, by WF_ADD or WF_MAXIMUM, the weighted neighbours in `source`. Its `axis` runs over planes, then over the
 * `count` sampled axes in row-major order; `plane` picks among the first, or is NULL if there is only one.
 * The taps have the rank of `source`, and broadcast with it as the indices of weft_take_along do. */
weft_tensor *wf_blend(weft_tensor *source, int axis, weft_tensor *plane, const wf_taps *taps, int count,
                      wf_scalar combine);

/* x at `positions`, one of [N or 1, 1, result...] per spatial axis, as [N, C, result...]. */
weft_tensor *wf_sample(const char *op, weft_tensor *x, weft_tensor *const *positions,
                       const weft_sample_options *options);

#endif

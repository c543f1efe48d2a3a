/* Reading [N, C, spatial...] tensors between their elements, and filtering them. Integers are interpolated as floats,
 * then rounded and saturated. Options may be NULL.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_SAMPLING_H
#define WEFT_SAMPLING_H

#include "weft/arrange.h"
#include "weft/resize.h"

/* The zero value is linear interpolation, with zeros outside. Nearest sends ties to even; cubic has a = -0.75. */
typedef struct weft_sample_options {
    weft_interpolation interpolation;
    weft_border border;
} weft_sample_options;

/* x at `positions`, floats of [N or 1, result..., D], as [N, C, result...]. The last axis holds a coordinate for each
 * of x's D spatial axes, last axis first (x, y, z). Element i lies at coordinate i. */
WEFT_API weft_tensor *weft_sample(weft_tensor *x, weft_tensor *positions, const weft_sample_options *options);

/* The same with coordinates from -1 to 1, which are the outer edges of the first and last elements or, with
 * `align_corners`, their centres. */
WEFT_API weft_tensor *weft_grid_sample(weft_tensor *x, weft_tensor *grid, bool align_corners,
                                       const weft_sample_options *options);

/* The grid [N, extents..., D] for weft_grid_sample that the matrices [N, D, D + 1] make of a regular one. */
WEFT_API weft_tensor *weft_affine_grid(weft_tensor *matrices, weft_dims extents, bool align_corners);

/* [N, C, extents...], whose element at (x, y) is the input's at matrix * (x, y, 1): the matrix, [D, D + 1] or one per
 * sample, maps the result to the input. */
WEFT_API weft_tensor *weft_warp_affine(weft_tensor *x, weft_tensor *matrix, weft_dims extents,
                                       const weft_sample_options *options);

/* Maps x, of any shape, through a table of floats whose entries lie evenly from `low` to `high`: linearly between
 * them, and to the first or last beyond. A table of [C, entries] has a row per channel. The result has its dtype. */
WEFT_API weft_tensor *weft_lookup(weft_tensor *x, weft_tensor *table, double low, double high);

/* Cross-correlates one axis with a vector of floats, centred at element length / 2. The shape stays. */
WEFT_API weft_tensor *weft_filter(weft_tensor *x, int axis, weft_tensor *taps, weft_border border);
/* The same along each of the last two axes, rounded once. */
WEFT_API weft_tensor *weft_separable_filter(weft_tensor *x, weft_tensor *vertical, weft_tensor *horizontal,
                                            weft_border border);

typedef struct weft_roi_options {
    double scale; /* from the boxes' coordinates to x's; 0 means 1 */
    /* The rest is for weft_roi_align. */
    int64_t samples; /* per bin and axis; 0 means one per element that the bin spans */
    bool unshifted;  /* element i lies at i rather than i + 0.5, and a box spans at least 1 */
    bool maximum;    /* as in ONNX, the greatest of the samples' weighted neighbours, in place of the mean */
} weft_roi_options;

/* Pools boxes of floats x [N, C, H, W] into [R, C, bins...]. `boxes` is [R, 4], each (left, top, right, bottom), and
 * `images` holds R indices along N. Unless `samples` is set, the call evaluates the boxes to find the longest bin,
 * which may span up to 4,096 elements. */
WEFT_API weft_tensor *weft_roi_align(weft_tensor *x, weft_tensor *boxes, weft_tensor *images, weft_dims bins,
                                     const weft_roi_options *options);
/* The maximum over each bin of the boxes, rounded to whole elements with both ends included; 0 for an empty bin. */
WEFT_API weft_tensor *weft_roi_max_pool(weft_tensor *x, weft_tensor *boxes, weft_tensor *images, weft_dims bins,
                                        const weft_roi_options *options);

#endif

/* Resampling, with the modes and coordinate rules of ONNX's Resize.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_RESIZE_H
#define WEFT_RESIZE_H

#include "weft/core.h"

typedef enum weft_interpolation { WEFT_LINEAR = 0, WEFT_NEAREST, WEFT_CUBIC } weft_interpolation;

/* Where output position i lies in the input. */
typedef enum weft_coordinates {
    WEFT_HALF_PIXEL = 0,       /* (i + 0.5) / scale - 0.5 */
    WEFT_HALF_PIXEL_SYMMETRIC, /* the same, centred where extent * scale is not whole */
    WEFT_HALF_PIXEL_PYTORCH,   /* the same, but 0 where there is one output */
    WEFT_HALF_PIXEL_UNSHIFTED, /* (i + 0.5) / scale */
    WEFT_ALIGN_CORNERS,        /* the first and last positions coincide */
    WEFT_ASYMMETRIC,           /* i / scale */
    WEFT_CROP_AND_RESIZE       /* corners at `crop_start` and `crop_end` */
} weft_coordinates;

typedef enum weft_rounding {
    WEFT_ROUND_HALF_DOWN = 0,
    WEFT_ROUND_HALF_UP,
    WEFT_ROUND_DOWN,
    WEFT_ROUND_UP
} weft_rounding;

/* The zero value is bilinear interpolation between pixel centres. The arrays have an entry per axis. */
typedef struct weft_resize_options {
    weft_interpolation interpolation;
    weft_coordinates coordinates;
    weft_rounding rounding;      /* of WEFT_NEAREST */
    double cubic_coefficient;    /* 0 means -0.75 */
    bool antialias;              /* widen the filter when shrinking */
    bool exclude_outside;        /* drop taps beyond the edge, instead of repeating the edge */
    double scale[WEFT_MAX_RANK]; /* 0 means the ratio of the extents */
    /* Of WEFT_CROP_AND_RESIZE: fractions of the input, and the value of positions outside it. */
    double crop_start[WEFT_MAX_RANK], crop_end[WEFT_MAX_RANK];
    double outside;
} weft_resize_options;

/* Resamples x to `shape`, of the same rank. Integers are interpolated as floats, then rounded and saturated.
 * `options` may be NULL. */
WEFT_API weft_tensor *weft_resize(weft_tensor *x, weft_dims shape, const weft_resize_options *options);

#endif

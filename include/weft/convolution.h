/* Convolution and pooling of [N, C, spatial...] tensors with one to three spatial axes. Options may be NULL.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_CONVOLUTION_H
#define WEFT_CONVOLUTION_H

#include "weft/core.h"

#define WEFT_MAX_SPATIAL 3

typedef enum weft_padding {
    WEFT_PADDING_EXPLICIT = 0, /* `before` and `after` */
    WEFT_PADDING_SAME_UPPER,   /* for ceil(extent / stride) outputs, with an odd element after */
    WEFT_PADDING_SAME_LOWER    /* the same, with it before */
} weft_padding;

/* How a window moves, with an entry per spatial axis. A stride or dilation of 0 means 1. */
typedef struct weft_sliding {
    int64_t stride[WEFT_MAX_SPATIAL];
    int64_t dilation[WEFT_MAX_SPATIAL];
    int64_t before[WEFT_MAX_SPATIAL];
    int64_t after[WEFT_MAX_SPATIAL];
    weft_padding padding;
} weft_sliding;

typedef struct weft_conv_options {
    weft_sliding sliding;
    int64_t groups;    /* 0 means 1; the number of input channels makes it depthwise */
    weft_tensor *bias; /* one value per output channel, or NULL */
    /* Of weft_conv_transpose only: elements added at the end, and extents that decide the padding unless they are 0. */
    int64_t output_padding[WEFT_MAX_SPATIAL];
    int64_t output_extent[WEFT_MAX_SPATIAL];
} weft_conv_options;

/* Cross-correlation with weights [C_out, C / groups, window...]. */
WEFT_API weft_tensor *weft_conv(weft_tensor *x, weft_tensor *weights, const weft_conv_options *options);

/* The adjoint of weft_conv, with weights [C, C_out / groups, window...]. Its padding crops the result, and SAME
 * padding gives extent * stride outputs. */
WEFT_API weft_tensor *weft_conv_transpose(weft_tensor *x, weft_tensor *weights, const weft_conv_options *options);

/* weft_conv of floats, with each tap moved by `offsets` and read linearly, with zeros outside x. For D spatial axes and
 * K places in the window, `offsets` is [N, G * K * D, output...], in the order of the axes; its G groups divide the
 * channels. `mask`, [N, G * K, output...] or NULL, scales the taps. */
WEFT_API weft_tensor *weft_deform_conv(weft_tensor *x, weft_tensor *weights, weft_tensor *offsets, weft_tensor *mask,
                                       const weft_conv_options *options);

/* Adds windows [N, C * places in a window, positions] into an image [N, C, extents...]. */
WEFT_API weft_tensor *weft_col2im(weft_tensor *columns, weft_dims extents, weft_dims window,
                                  const weft_sliding *sliding);

typedef struct weft_pool_options {
    weft_sliding sliding; /* windows overlap unless a stride is given */
    bool ceil_mode;       /* keep a last, partial window, unless it would start in the padding */
    bool count_padding;   /* an average counts the padding as zeros */
} weft_pool_options;

/* `window` has an extent per spatial axis. */
WEFT_API weft_tensor *weft_max_pool(weft_tensor *x, weft_dims window, const weft_pool_options *options);
/* Where each maximum first occurs in its window, as an i64 row-major index into x's spatial axes. */
WEFT_API weft_tensor *weft_argmax_pool(weft_tensor *x, weft_dims window, const weft_pool_options *options);
/* Floats only. */
WEFT_API weft_tensor *weft_average_pool(weft_tensor *x, weft_dims window, const weft_pool_options *options);
WEFT_API weft_tensor *weft_lp_pool(weft_tensor *x, double p, weft_dims window, const weft_pool_options *options);

#endif

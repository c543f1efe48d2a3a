#include "ops/sliding.h"
#include <math.h>

static weft_tensor *place_windows(const char *op, wf_dtype_set accepted, weft_tensor *x, weft_dims window,
                                  const weft_pool_options *options, wf_slides *slides) {
    static const weft_pool_options defaults;
    options = options ? options : &defaults;
    WF_REQUIRE(op, x, accepted);
    return wf_slides_place(op, x, window, &options->sliding, options->ceil_mode, slides);
}

static uint64_t window_axes(const wf_slides *slides) {
    return wf_axis_range(2 + slides->count, 2 + 2 * slides->count);
}

weft_tensor *weft_max_pool(weft_tensor *x, weft_dims window, const weft_pool_options *options) {
    wf_slides slides;
    WF_RETURN_IF_SET(place_windows("max_pool", WF_ALL, x, window, options, &slides));
    weft_dims axes = wf_axes_of_mask(window_axes(&slides));
    return wf_named("max_pool", weft_max(wf_windows(x, &slides, -INFINITY), axes, false));
}

weft_tensor *weft_argmax_pool(weft_tensor *x, weft_dims window, const weft_pool_options *options) {
    wf_slides slides;
    WF_RETURN_IF_SET(place_windows("argmax_pool", WF_ALL, x, window, options, &slides));
    weft_dims plane = weft_tensor_shape(x);
    plane.at[0] = plane.at[1] = 1;
    int64_t area = weft_dims_product(plane);
    weft_tensor *positions = weft_reshape(weft_iota(x->context, wf_index_dtype(area), area), plane);
    weft_tensor *values = wf_windows(x, &slides, -INFINITY);
    uint64_t axes = window_axes(&slides);
    weft_tensor *first = wf_least_match(values, wf_reduce(values, WF_MAXIMUM, axes),
                                        wf_windows(positions, &slides, (double)area), area, axes);
    return wf_named("argmax_pool", weft_squeeze(first, wf_axes_of_mask(axes)));
}

/* How many elements each window counts along one axis: a vector, or a scalar where all agree. */
static weft_tensor *counted(weft_tensor *like, wf_slide slide, bool count_padding) {
    if (count_padding) {
        slide.extent += slide.before + slide.after;
        slide.before = slide.after = 0;
    }
    if (slide.before <= 0 && slide.after + slide.overhang <= 0)
        return weft_scalar_like(like, (double)slide.size);
    weft_tensor *ones = weft_full(like->context, like->op.dtype, WEFT_DIMS(slide.extent), 1);
    return weft_sum(wf_windows(ones, &(wf_slides){1, {slide}}, 0), WEFT_DIMS(1), false);
}

weft_tensor *weft_average_pool(weft_tensor *x, weft_dims window, const weft_pool_options *options) {
    wf_slides slides;
    WF_RETURN_IF_SET(place_windows("average_pool", WF_FLOATS, x, window, options, &slides));
    weft_tensor *sum = weft_sum(wf_windows(wf_widen(x), &slides, 0), wf_axes_of_mask(window_axes(&slides)), false);
    weft_tensor *count = weft_scalar_like(sum, 1);
    for (int i = 0; i < slides.count; i++) {
        weft_tensor *along_axis = counted(sum, slides.at[i], options && options->count_padding);
        count = weft_mul(count, wf_along(along_axis, i, slides.count));
    }
    return wf_narrow("average_pool", weft_div(sum, count), x);
}

weft_tensor *weft_lp_pool(weft_tensor *x, double p, weft_dims window, const weft_pool_options *options) {
    wf_slides slides;
    WF_RETURN_IF_SET(place_windows("lp_pool", WF_FLOATS, x, window, options, &slides));
    return wf_named("lp_pool", weft_norm(wf_windows(x, &slides, 0), p, wf_axes_of_mask(window_axes(&slides)), false));
}

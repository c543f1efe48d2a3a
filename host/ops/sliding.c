#include "ops/sliding.h"
#include <inttypes.h>

static bool is_within(int64_t value, int64_t lowest) {
    return value >= lowest && value <= INT32_MAX;
}

static bool is_valid(const wf_slide *slide) {
    return is_within(slide->size, 1) && is_within(slide->stride, 1) && is_within(slide->dilation, 1) &&
           is_within(slide->before, -INT32_MAX) && is_within(slide->after, -INT32_MAX) &&
           is_within(wf_span(slide), 1) && wf_extent_product(slide->extent, slide->stride) >= 0;
}

weft_tensor *wf_slides_read(const char *op, weft_tensor *x, weft_dims window, const weft_sliding *sliding,
                            wf_slides *slides) {
    *slides = (wf_slides){.count = x->op.rank - 2};
    if (slides->count < 1 || slides->count > WEFT_MAX_SPATIAL)
        return weft_error(x->context, slides->count < 1 ? WEFT_INVALID : WEFT_UNSUPPORTED,
                          "%s: %s is not [N,C,...] with one to three spatial axes", op, wf_describe(x).chars);
    if (window.count != slides->count)
        return weft_error(x->context, WEFT_INVALID, "%s: the window %s lacks an extent for each spatial axis of %s", op,
                          wf_dims_text(window).chars, wf_describe(x).chars);
    if ((unsigned)sliding->padding > WEFT_PADDING_SAME_LOWER)
        return weft_error(x->context, WEFT_INVALID, "%s: %d is not a padding", op, (int)sliding->padding);
    for (int i = 0; i < slides->count; i++) {
        wf_slide *slide = &slides->at[i];
        *slide = (wf_slide){.extent = x->op.extents[2 + i],
                            .size = window.at[i],
                            .stride = sliding->stride[i] ? sliding->stride[i] : 1,
                            .dilation = sliding->dilation[i] ? sliding->dilation[i] : 1,
                            .before = sliding->before[i],
                            .after = sliding->after[i]};
        if (!is_valid(slide))
            return weft_error(x->context, WEFT_INVALID,
                              "%s: size %" PRId64 ", stride %" PRId64 ", dilation %" PRId64 " or padding %" PRId64
                              " and %" PRId64 " is out of range on axis %d of %s",
                              op, slide->size, slide->stride, slide->dilation, slide->before, slide->after, 2 + i,
                              wf_describe(x).chars);
    }
    return NULL;
}

void wf_slide_share_padding(wf_slide *slide, int64_t total, bool odd_one_after) {
    slide->before = odd_one_after ? total / 2 : total - total / 2;
    slide->after = total - slide->before;
}

static void place(wf_slide *slide, weft_padding padding, bool ceil_mode) {
    if (padding != WEFT_PADDING_EXPLICIT) {
        int64_t needed = (wf_ceil_div(slide->extent, slide->stride) - 1) * slide->stride + wf_span(slide);
        wf_slide_share_padding(slide, wf_max(needed - slide->extent, 0), padding == WEFT_PADDING_SAME_UPPER);
    }
    int64_t travel = slide->before + slide->extent + slide->after - wf_span(slide);
    int64_t steps = ceil_mode ? wf_ceil_div(travel, slide->stride) : wf_floor_div(travel, slide->stride);
    if (ceil_mode && steps * slide->stride >= slide->before + slide->extent)
        steps--;
    slide->count = steps + 1;
    slide->overhang = wf_max(steps * slide->stride - travel, 0);
}

weft_tensor *wf_slides_place(const char *op, weft_tensor *x, weft_dims window, const weft_sliding *sliding,
                             bool ceil_mode, wf_slides *slides) {
    WF_RETURN_IF_SET(wf_slides_read(op, x, window, sliding, slides));
    for (int i = 0; i < slides->count; i++) {
        place(&slides->at[i], sliding->padding, ceil_mode);
        if (slides->at[i].count < 1)
            return weft_error(x->context, WEFT_INVALID,
                              "%s: the window %s, dilated, is larger than axis %d of %s with its padding", op,
                              wf_dims_text(window).chars, 2 + i, wf_describe(x).chars);
    }
    return NULL;
}

weft_tensor *wf_windows(weft_tensor *x, const wf_slides *slides, double fill) {
    int first = x->op.rank - slides->count;
    for (int i = 0; i < slides->count; i++)
        x = weft_pad(x, first + i, slides->at[i].before, slides->at[i].after + slides->at[i].overhang, fill);
    for (int i = 0; i < slides->count; i++) {
        const wf_slide *slide = &slides->at[i];
        x = weft_slice(weft_window(x, first + i, slide->size, slide->stride, slide->dilation), first + i, 0,
                       slide->count, 1);
    }
    return x;
}

#include "ops/taps.h"

weft_tensor *wf_unsampleable(const char *op, weft_tensor *x) {
    WF_CHECK_OPERANDS(op, x);
    if (x->op.rank < 3 || x->op.rank > 2 + WF_MOST_SAMPLED_AXES)
        return weft_error(x->context, WEFT_INVALID, "%s: %s is not [N,C,...] with one to six spatial axes", op,
                          wf_describe(x).chars);
    for (int axis = 2; axis < x->op.rank; axis++)
        if (x->op.extents[axis] < 1 || x->op.extents[axis] > WF_LONGEST_SAMPLED_AXIS)
            return weft_error(x->context, x->op.extents[axis] ? WEFT_UNSUPPORTED : WEFT_INVALID,
                              "%s: axis %d of %s is empty or longer than 2^29", op, axis, wf_describe(x).chars);
    return NULL;
}

/* Keys' cubic, for the neighbours at distances t and 1 + t, where t + rest is 1. */
static void cubic_weights(weft_tensor *t, weft_tensor *rest, weft_tensor **near, weft_tensor **far) {
    const double a = -0.75;
    *near = weft_add_scalar(weft_mul(weft_sub_scalar(weft_mul_scalar(t, a + 2), a + 3), weft_square(t)), 1);
    *far = weft_mul(weft_mul_scalar(t, a), weft_square(rest));
}

wf_taps wf_taps_at(weft_tensor *position, int64_t extent, weft_sample_options options) {
    static const int counts[] = {[WEFT_NEAREST] = 1, [WEFT_LINEAR] = 2, [WEFT_CUBIC] = 4};
    wf_taps taps = {.count = counts[options.interpolation], .extent = extent};
    position = weft_clip(position, -0x1p30, 0x1p30);
    weft_tensor *whole = taps.count == 1 ? weft_round(position) : weft_floor(position);
    weft_tensor *fraction = weft_sub(position, whole), *rest = weft_scalar_sub(1, fraction);
    if (options.interpolation == WEFT_LINEAR) {
        taps.weight[0] = rest;
        taps.weight[1] = fraction;
    } else if (options.interpolation == WEFT_CUBIC) {
        cubic_weights(fraction, rest, &taps.weight[1], &taps.weight[0]);
        cubic_weights(rest, fraction, &taps.weight[2], &taps.weight[3]);
    }
    bool zeros = options.border == WEFT_BORDER_ZERO;
    weft_tensor *base = weft_cast(whole, WEFT_I32);
    for (int i = 0, offset = -(taps.count - 1) / 2; i < taps.count; i++, offset++) {
        weft_tensor *index = offset ? weft_add_scalar(base, offset) : base;
        taps.index[i] = wf_fold_positions(index, extent, zeros ? WEFT_BORDER_EDGE : options.border);
        taps.inside[i] = zeros ? weft_equal(index, taps.index[i]) : NULL;
    }
    return taps;
}

weft_tensor *wf_blend(weft_tensor *source, int axis, weft_tensor *plane, const wf_taps *taps, int count,
                      wf_scalar combine) {
    if (count == 0)
        return weft_take_along(source, plane, axis);
    weft_dtype dtype = wf_index_dtype(source->op.extents[axis]);
    weft_tensor *start = plane ? weft_mul_scalar(weft_cast(plane, dtype), (double)taps->extent) : NULL, *result = NULL;
    for (int i = 0; i < taps->count; i++) {
        weft_tensor *index = weft_cast(taps->index[i], dtype);
        weft_tensor *term =
            wf_blend(source, axis, start ? weft_add(start, index) : index, taps + 1, count - 1, combine);
        if (taps->inside[i])
            term = weft_select(taps->inside[i], term, weft_scalar_like(term, 0));
        if (taps->weight[i])
            term = weft_mul(term, weft_cast(taps->weight[i], source->op.dtype));
        result = result ? wf_apply(combine, result, term) : term;
    }
    return result;
}

weft_tensor *wf_sample(const char *op, weft_tensor *x, weft_tensor *const *positions,
                       const weft_sample_options *options) {
    weft_sample_options chosen = options ? *options : (weft_sample_options){0};
    if ((unsigned)chosen.interpolation > WEFT_CUBIC || (unsigned)chosen.border > WEFT_BORDER_WRAP)
        return weft_error(x->context, WEFT_INVALID, "%s: unknown interpolation or border", op);
    bool nearest = chosen.interpolation == WEFT_NEAREST;
    WF_REQUIRE(op, x, nearest ? WF_ALL : WF_NUMBERS);
    int spatial = x->op.rank - 2;
    wf_taps taps[WF_MOST_SAMPLED_AXES] = {0};
    weft_dims flat = WEFT_DIMS(x->op.extents[0], x->op.extents[1], 1);
    for (int i = 0; i < spatial; i++) {
        taps[i] = wf_taps_at(positions[i], x->op.extents[2 + i], chosen);
        flat.at[2] = wf_extent_product(flat.at[2], taps[i].extent);
    }
    while (spatial && flat.count < positions[0]->op.rank)
        wf_dims_push(&flat, 1);
    weft_tensor *y = wf_blend(weft_reshape(nearest ? x : wf_as_real(x), flat), 2, NULL, taps, spatial, WF_ADD);
    return nearest ? wf_named(op, y) : wf_from_real(op, y, x);
}

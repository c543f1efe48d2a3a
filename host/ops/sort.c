#include "ops/rows.h"
#include <inttypes.h>

/* The first `*count` indices as i32, or all of them. */
static weft_tensor *ordering(const char *op, weft_tensor *x, const int64_t *count, int axis, weft_order order) {
    WF_CHECK_OPERANDS(op, x);
    WF_REQUIRE_AXIS(along, op, x, axis);
    int64_t length = x->op.extents[along], kept = count ? *count : length;
    WF_RETURN_IF_SET(wf_uncountable(op, x, length));
    if ((unsigned)order > WEFT_DESCENDING)
        return weft_error(x->context, WEFT_INVALID, "%s: %d is not an order", op, (int)order);
    if (kept < 0 || kept > length)
        return weft_error(x->context, WEFT_INVALID, "%s: axis %d of %s does not have %" PRId64 " elements", op, axis,
                          wf_describe(x).chars, kept);
    weft_dims around = wf_around_axis(x, along);
    int64_t rows = around.at[0] * around.at[2];
    weft_tensor *keys = weft_transpose(weft_reshape(wf_sort_keys(x), around), 1, 2);
    keys = weft_reshape(order == WEFT_DESCENDING ? weft_not(keys) : keys, WEFT_DIMS(rows, length));
    weft_tensor *indices = wf_routine_node(WF_ROUTINE_SORT, WEFT_I32, WEFT_DIMS(rows, kept), WEFT_NO_DIMS, 1, &keys);
    indices = weft_transpose(weft_reshape(indices, WEFT_DIMS(around.at[0], around.at[2], kept)), 1, 2);
    weft_dims shape = weft_tensor_shape(x);
    shape.at[along] = kept;
    return wf_named(op, weft_reshape(indices, shape));
}

weft_tensor *weft_sort(weft_tensor *x, int axis, weft_order order) {
    weft_tensor *indices = ordering("sort", x, NULL, axis, order);
    return indices->status == WEFT_OK ? weft_take_along(x, indices, axis) : indices;
}

weft_tensor *weft_argsort(weft_tensor *x, int axis, weft_order order) {
    return weft_cast(ordering("argsort", x, NULL, axis, order), WEFT_I64);
}

weft_tensor *weft_top_k(weft_tensor *x, int64_t k, int axis, weft_order order) {
    return weft_cast(ordering("top_k", x, &k, axis, order), WEFT_I64);
}

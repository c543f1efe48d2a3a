#include "weft/reduce.h"
#include "base/numbers.h"
#include "graph/tensor.h"
#include "weft/elementwise.h"
#include <math.h>

double wf_identity(wf_scalar scalar) {
    switch (scalar) {
    case WF_MUL: return 1;
    case WF_MAXIMUM: return -INFINITY;
    case WF_MINIMUM: return INFINITY;
    default: return 0;
    }
}

/* Reduces `shape`, the operands' common shape, in the compute dtype. */
static weft_tensor *accumulate(wf_primitive primitive, wf_scalar scalar, weft_dims shape, uint64_t axes, weft_tensor *a,
                               weft_tensor *b) {
    weft_dtype dtype = a->op.dtype, wide = wf_compute_dtype(dtype);
    wf_op op = wf_op_of(primitive, wide, shape);
    op.scalar = scalar;
    bool empty = false;
    WF_EACH_BIT (axis, axes) {
        op.axes |= shape.at[axis] > 1 ? WF_BIT(axis) : 0;
        op.extents[axis] = 1;
        empty |= shape.at[axis] == 0;
    }
    if (empty) {
        double identity = dtype == WEFT_BOOL ? scalar == WF_MINIMUM : wf_identity(scalar);
        return wf_literal_node(a->context, dtype, wf_op_shape(&op), wf_literal_of(dtype, identity));
    }
    if (!op.axes)
        return primitive == WF_CONTRACT ? weft_mul(a, b) : weft_cast(a, dtype);
    weft_tensor *operands[] = {weft_cast(a, wide), weft_cast(b, wide)};
    WF_CHECK_OPERANDS(wf_op_name(&op), operands[0], operands[1]);
    return weft_cast(wf_node(a->context, &op, primitive == WF_CONTRACT ? 2 : 1, operands), dtype);
}

weft_tensor *wf_reduce(weft_tensor *x, wf_scalar scalar, uint64_t axes) {
    WF_CHECK_OPERANDS("reduce", x);
    return accumulate(WF_REDUCE, scalar, weft_tensor_shape(x), axes, x, x);
}

static weft_tensor *axes_error(const char *op, weft_dims axes, weft_tensor *x) {
    return weft_error(x->context, WEFT_INVALID, "%s: %s are not distinct axes of %s", op, wf_dims_text(axes).chars,
                      wf_describe(x).chars);
}

weft_tensor *weft_reduce(weft_tensor *x, weft_reduction reduction, weft_dims axes) {
    static const wf_scalar scalars[] = {
        [WEFT_SUM] = WF_ADD, [WEFT_PRODUCT] = WF_MUL, [WEFT_MAX] = WF_MAXIMUM, [WEFT_MIN] = WF_MINIMUM};
    WF_CHECK_OPERANDS("reduce", x);
    if ((size_t)reduction >= WF_COUNT(scalars))
        return weft_error(x->context, WEFT_INVALID, "reduce: %d is not a reduction", (int)reduction);
    if (!wf_dtype_in(x->op.dtype, wf_scalars[scalars[reduction]].accepts))
        return weft_error(x->context, WEFT_INVALID, "reduce: no sum or product of %s; write weft_cast(x, WEFT_I64)",
                          wf_describe(x).chars);
    uint64_t mask;
    if (!wf_axes_mask(axes, x->op.rank, &mask))
        return axes_error("reduce", axes, x);
    return wf_reduce(x, scalars[reduction], mask);
}

weft_tensor *weft_contract(weft_tensor *a, weft_tensor *b, weft_dims axes) {
    WF_CHECK_OPERANDS("contract", a, b);
    if (a->op.dtype != b->op.dtype)
        return wf_dtype_error("contract", a, b);
    if (a->op.dtype == WEFT_BOOL)
        return weft_error(a->context, WEFT_INVALID, "contract: not defined on %s", wf_describe(a).chars);
    weft_dims shape;
    if (a->op.rank != b->op.rank || !wf_broadcast(weft_tensor_shape(a), weft_tensor_shape(b), &shape))
        return weft_error(a->context, WEFT_INVALID, "contract: %s and %s differ in rank or do not broadcast",
                          wf_describe(a).chars, wf_describe(b).chars);
    weft_status status = wf_check_type("contract", a->op.dtype, shape);
    if (status != WEFT_OK)
        return wf_error_from_last(a->context, status);
    uint64_t mask;
    if (!wf_axes_mask(axes, shape.count, &mask))
        return axes_error("contract", axes, a);
    return accumulate(WF_CONTRACT, WF_ADD, shape, mask, a, b);
}

#include "ops/compose.h"

/* A stack of matrices [..., free, summed] as [1..., ..., free, 1, summed] or [1..., ..., 1, free, summed]. */
static weft_tensor *contraction_operand(weft_tensor *matrices, int rank, bool is_left) {
    weft_dims shape = {0};
    for (int i = matrices->op.rank + 1; i < rank; i++)
        wf_dims_push(&shape, 1);
    for (int i = 0; i < matrices->op.rank; i++) {
        if (i == matrices->op.rank - (is_left ? 1 : 2))
            wf_dims_push(&shape, 1);
        wf_dims_push(&shape, matrices->op.extents[i]);
    }
    return weft_reshape(matrices, shape);
}

static weft_dims batch_axes(const weft_tensor *x) {
    weft_dims shape = weft_tensor_shape(x);
    shape.count = (int)wf_max(shape.count - 2, 0);
    return shape;
}

weft_tensor *weft_matmul(weft_tensor *a, weft_tensor *b) {
    WF_CHECK_OPERANDS("matmul", a, b);
    if (a->op.dtype != b->op.dtype)
        return wf_dtype_error("matmul", a, b);
    WF_REQUIRE("matmul", a, WF_NUMBERS);
    int a_rank = a->op.rank, b_rank = b->op.rank;
    if (a_rank == 0 || b_rank == 0)
        return wf_mismatch("matmul", a, b, "must each have an axis; weft_mul takes scalars");
    if (a->op.extents[a_rank - 1] != b->op.extents[wf_max(b_rank - 2, 0)])
        return wf_mismatch("matmul", a, b, "differ in the inner dimension");
    weft_dims shape;
    if (!wf_broadcast(batch_axes(a), batch_axes(b), &shape))
        return wf_mismatch("matmul", a, b, "have leading axes that do not broadcast");
    int rank = shape.count + 3;
    if (a_rank > 1)
        wf_dims_push(&shape, a->op.extents[a_rank - 2]);
    if (b_rank > 1)
        wf_dims_push(&shape, b->op.extents[b_rank - 1]);
    weft_tensor *rows = contraction_operand(a, rank, true);
    weft_tensor *columns = contraction_operand(b_rank > 1 ? weft_transpose(b, -1, -2) : b, rank, b_rank == 1);
    return wf_named("matmul", weft_reshape(weft_contract(rows, columns, WEFT_DIMS(-1)), shape));
}

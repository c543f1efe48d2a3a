/* Quantized contractions, two terms at a time: CPUs multiply and add pairs of 16-bit integers in one instruction. */
#include "base/numbers.h"
#include "fusion/roles.h"
#include "weft/elementwise.h"
#include "weft/movement.h"
#include <math.h>

enum { MOST_NODES = 24, MOST_MAGNITUDE = INT16_MAX };

/* A bound on the values of an i32 tensor. Windows count as unbounded, since pairing their terms would copy each. */
static double magnitude_of(const weft_tensor *x, int depth) {
    const wf_op *op = &x->op;
    if (op->primitive == WF_LITERAL)
        return fabs(wf_literal_value(op->dtype, op->literal));
    if (op->primitive == WF_CAST && weft_dtype_size(x->inputs[0]->op.dtype) == 1)
        return UINT8_MAX;
    if (depth == MOST_NODES || (op->primitive == WF_WINDOW && op->extents[op->rank - 1] > 1))
        return INFINITY;
    if (wf_is_movement(op->primitive))
        return fmax(magnitude_of(x->inputs[0], depth + 1), fabs(wf_literal_value(op->dtype, op->literal)));
    bool centres = op->primitive == WF_SCALAR && op->scalar == WF_SUB && depth < MOST_NODES - 4;
    return centres ? magnitude_of(x->inputs[0], MOST_NODES - 4) + magnitude_of(x->inputs[1], MOST_NODES - 4) : INFINITY;
}

static weft_tensor *paired(weft_tensor *x, int axis) {
    weft_tensor *low = weft_and(weft_slice(x, axis, 0, INT64_MAX, 2), weft_scalar_like(x, UINT16_MAX));
    return weft_or(low, weft_shift_left(weft_slice(x, axis, 1, INT64_MAX, 2), weft_scalar_like(x, 16)));
}

bool wf_pair_terms(wf_roles *roles) {
    int axis = roles->depth ? 63 - __builtin_clzll(roles->depth) : 0;
    if (!roles->depth || roles->left->op.dtype != WEFT_I32 || roles->shape.at[axis] % 2 || roles->shape.at[axis] < 4 ||
        magnitude_of(roles->left, 0) > MOST_MAGNITUDE || magnitude_of(roles->right, 0) > MOST_MAGNITUDE)
        return false;
    roles->left = paired(roles->left, axis);
    roles->right = paired(roles->right, axis);
    roles->shape.at[axis] /= 2;
    return true;
}

#include "fusion/roles.h"
#include "base/numbers.h"
#include "weft/movement.h"

/* A broadcast that the user spelled out would be packed once for each copy. */
static weft_tensor *unexpanded(weft_tensor *operand, const weft_tensor *other) {
    if (operand->op.primitive != WF_EXPAND || operand->storage)
        return operand;
    weft_dims shape = weft_tensor_shape(operand);
    for (int i = 0; i < shape.count; i++)
        if (other->op.extents[i] == shape.at[i])
            shape.at[i] = operand->inputs[0]->op.extents[i];
    return weft_expand(operand->inputs[0], shape);
}

static weft_tensor *spanning(weft_tensor *operand, weft_dims shape, uint64_t axes) {
    weft_dims own = weft_tensor_shape(operand);
    WF_EACH_BIT (axis, axes)
        own.at[axis] = shape.at[axis];
    return weft_expand(operand, own);
}

wf_roles wf_assign_roles(weft_tensor *left, weft_tensor *right, weft_dims shape, uint64_t depth) {
    wf_roles role = {.shape = shape, .depth = depth};
    left = unexpanded(left, right);
    role.right = spanning(unexpanded(right, left), shape, depth);
    role.left = spanning(left, shape, depth);
    for (int i = 0; i < shape.count; i++) {
        if (shape.at[i] == 1 || (depth & WF_BIT(i)))
            continue;
        if (role.left->op.extents[i] == 1)
            role.columns |= WF_BIT(i);
        else if (role.right->op.extents[i] == 1)
            role.rows |= WF_BIT(i);
        else
            role.batch |= WF_BIT(i);
    }
    return role;
}

weft_dims wf_axis_order(int rank, const uint64_t *masks, int count) {
    weft_dims order = {0};
    uint64_t rest = WF_BIT(rank) - 1;
    for (int i = 0; i <= count; i++) {
        WF_EACH_BIT (axis, i < count ? masks[i] : rest)
            order.at[order.count++] = axis;
        rest &= i < count ? ~masks[i] : 0;
    }
    return order;
}

weft_tensor *wf_unpermute(weft_tensor *x, weft_dims shape, weft_dims order) {
    weft_dims permuted = {.count = order.count}, inverse = {.count = order.count};
    for (int i = 0; i < order.count; i++) {
        permuted.at[i] = shape.at[order.at[i]];
        inverse.at[order.at[i]] = i;
    }
    return weft_permute(weft_reshape(x, permuted), inverse);
}

weft_dims wf_result_shape(const wf_roles *role) {
    weft_dims shape = role->shape;
    WF_EACH_BIT (axis, role->depth)
        shape.at[axis] = 1;
    return shape;
}

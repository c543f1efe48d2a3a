/* Crops of whole tiles move past the elementwise ops after them, which can then share the tiles' kernel. */
#include "fusion/prepare.h"
#include "weft/movement.h"

enum { CROPS_TILES = 1 }; /* the form of a WF_SLICE */

weft_tensor *wf_crop(weft_tensor *x, int axis, int64_t extent) {
    if (x->status != WEFT_OK)
        return x;
    wf_op op = wf_op_of(WF_SLICE, x->op.dtype, weft_tensor_shape(x));
    op.form = CROPS_TILES;
    op.axis = axis;
    op.step = 1;
    op.extents[axis] = extent;
    return wf_node(x->context, &op, 1, &x);
}

weft_tensor *wf_pad_to(weft_tensor *x, int axis, int64_t extent) {
    if (x->status != WEFT_OK)
        return x;
    wf_op op = wf_op_of(WF_PAD, x->op.dtype, weft_tensor_shape(x));
    op.axis = axis;
    op.step = 1;
    op.extents[axis] = extent;
    return wf_node(x->context, &op, 1, &x);
}

static bool is_crop(const weft_tensor *x) {
    return x->op.primitive == WF_SLICE && x->op.form == CROPS_TILES;
}

/* x with anything at all appended along an axis. */
static weft_tensor *uncropped(weft_tensor *x, int axis, int64_t extent) {
    weft_dims shape = weft_tensor_shape(x);
    shape.at[axis] = extent;
    if (is_crop(x) && wf_dims_equal(shape, weft_tensor_shape(x->inputs[0])))
        return x->inputs[0];
    if (x->op.primitive == WF_LITERAL)
        return wf_literal_node(x->context, x->op.dtype, shape, x->op.literal);
    if (x->op.primitive == WF_EXPAND && !x->storage && x->inputs[0]->op.extents[axis] == 1)
        return weft_expand(x->inputs[0], shape);
    return wf_pad_to(x, axis, extent);
}

weft_tensor *wf_before_crop(const wf_op *op, int count, weft_tensor *const *inputs) {
    const weft_tensor *crop = NULL;
    for (int i = 0; i < count && (wf_is_elementwise(op->primitive) || op->primitive == WF_RESHAPE); i++)
        crop = !crop && is_crop(inputs[i]) ? inputs[i] : crop;
    int axis = crop ? wf_reshaped_axis(weft_tensor_shape(crop), wf_op_shape(op), crop->op.axis) : -1;
    if (axis < 0 || op->extents[axis] != crop->op.extents[crop->op.axis])
        return NULL;
    wf_op whole = *op;
    whole.extents[axis] = crop->inputs[0]->op.extents[crop->op.axis];
    weft_tensor *operands[3];
    for (int i = 0; i < count; i++) {
        operands[i] = uncropped(inputs[i], crop->op.axis, whole.extents[axis]);
        WF_CHECK_OPERANDS(wf_op_name(op), operands[i]);
    }
    weft_tensor *result = wf_before_crop(&whole, count, operands);
    return wf_crop(result ? result : wf_node(crop->context, &whole, (size_t)count, operands), axis, op->extents[axis]);
}

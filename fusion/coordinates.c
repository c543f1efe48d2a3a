#include "fusion/coordinates.h"
#include "base/numbers.h"
#include "fusion/index.h"
#include "fusion/prepare.h"

wf_point wf_new_point(wf_ir *ir, weft_dims shape) {
    wf_point point = {0};
    for (int i = 0; i < shape.count; i++)
        point.at[i] = shape.at[i] > 1 ? wf_variable(ir, shape.at[i]) : wf_index_constant(ir, 0);
    return point;
}

uint64_t wf_point_variables(const wf_ir *ir, const wf_point *point) {
    uint64_t variables = 0;
    for (int i = 0; i < WEFT_MAX_RANK; i++)
        variables |= wf_at(ir, point->at[i])->variables;
    return variables;
}

/* Takes the shortest runs of dimensions whose products agree, so that the others keep their coordinates. */
wf_point wf_reshape_point(wf_ir *ir, const wf_point *point, weft_dims from, weft_dims to) {
    wf_point result = {.valid = point->valid};
    for (int next = 0, start = 0, end = 0; start < to.count; start = end) {
        wf_ref flat = wf_index_constant(ir, 0);
        int64_t taken = 1, wanted = to.at[end++];
        while (taken != wanted) {
            if (taken > wanted) {
                wanted *= to.at[end++];
            } else if (from.at[next++] > 1) {
                flat = wf_add_scaled(ir, point->at[next - 1], from.at[next - 1], flat);
                taken *= from.at[next - 1];
            }
        }
        for (int i = end - 1; i > start; i--) {
            wf_division division = wf_divide(ir, flat, to.at[i]);
            result.at[i] = division.remainder;
            flat = division.quotient;
        }
        result.at[start] = flat;
    }
    return result;
}

static wf_ref window_coordinate(wf_ir *ir, const wf_op *op, int64_t extent, const wf_point *point) {
    wf_ref start = wf_scale(ir, point->at[op->axis], op->step, 0);
    if (op->form == WF_WINDOW_OVERLAPS_END)
        start = wf_limit(ir, start, extent - op->extents[op->rank - 1], true);
    return wf_add_scaled(ir, start, op->dilation, point->at[op->rank - 1]);
}

static wf_ref strided_index(wf_ir *ir, int64_t offset, const int64_t *strides, int rank, const wf_point *point) {
    wf_sum sum = wf_sum_of(ir, 0);
    sum.constant = offset;
    for (int i = 0; i < rank; i++)
        wf_sum_add(ir, &sum, strides[i], point->at[i]);
    return wf_index_of(ir, &sum);
}

wf_point wf_input_point(wf_ir *ir, const weft_tensor *movement, const wf_point *point, wf_ref *inside) {
    const wf_op *op = &movement->op, *input = &movement->inputs[0]->op;
    wf_point result = *point;
    *inside = 0;
    switch (op->primitive) {
    case WF_RESHAPE: return wf_reshape_point(ir, point, wf_op_shape(op), wf_op_shape(input));
    case WF_STRIDED:
        return (wf_point){.at = {strided_index(ir, op->offset, op->list, op->rank, point)}, .valid = point->valid};
    case WF_PERMUTE:
        for (int i = 0; i < op->rank; i++)
            result.at[op->list[i]] = point->at[i];
        break;
    case WF_WINDOW:
        result.at[op->axis] = window_coordinate(ir, op, input->extents[op->axis], point);
        result.at[op->rank - 1] = 0;
        break;
    case WF_SLICE: result.at[op->axis] = wf_scale(ir, point->at[op->axis], op->step, op->offset); break;
    case WF_PAD:
        result.at[op->axis] = wf_scale(ir, point->at[op->axis], 1, op->offset);
        *inside = wf_within(ir, result.at[op->axis], input->extents[op->axis]);
        result.valid = wf_both(ir, point->valid, *inside);
        break;
    default: break;
    }
    for (int i = 0; i < input->rank; i++)
        if (input->extents[i] == 1)
            result.at[i] = wf_index_constant(ir, 0);
    return result;
}

wf_point wf_output_point(wf_ir *ir, const weft_tensor *movement, const wf_point *point) {
    const wf_op *op = &movement->op;
    if (op->primitive == WF_RESHAPE)
        return wf_reshape_point(ir, point, weft_tensor_shape(movement->inputs[0]), wf_op_shape(op));
    wf_point result = *point;
    for (int i = 0; i < op->rank; i++)
        result.at[i] = point->at[op->list[i]];
    return result;
}

weft_dims wf_reduced_shape(const weft_tensor *reduction) {
    weft_dims shape = {0};
    WF_EACH_BIT (axis, reduction->op.axes)
        shape.at[shape.count++] = reduction->inputs[0]->op.extents[axis];
    return shape;
}

wf_point wf_reduced_point(wf_ir *ir, const weft_tensor *reduction, const wf_point *point, const wf_point *inner,
                          weft_dims inner_shape) {
    wf_point spread = wf_reshape_point(ir, inner, inner_shape, wf_reduced_shape(reduction)), result = *point;
    int next = 0;
    WF_EACH_BIT (axis, reduction->op.axes)
        result.at[axis] = spread.at[next++];
    return result;
}

wf_layout wf_dense_layout(weft_dims shape, int minor_axis) {
    wf_layout layout = {.shape = shape};
    int64_t stride = minor_axis < 0 ? 1 : shape.at[minor_axis];
    for (int i = shape.count - 1; i >= 0; i--) {
        layout.strides[i] = i == minor_axis ? 1 : stride;
        stride *= i == minor_axis ? 1 : shape.at[i];
    }
    return layout;
}

wf_ref wf_element_index(wf_ir *ir, const wf_layout *layout, weft_dims shape, const wf_point *point) {
    wf_point stored = wf_reshape_point(ir, point, shape, layout->shape);
    return strided_index(ir, layout->offset, layout->strides, layout->shape.count, &stored);
}

/* Ops that pick elements by a tensor of indices. */
#include "onnx/op.h"
#include <inttypes.h>

/* One index that is known while tracing makes a slice. */
static weft_tensor *gather(wf_onnx_call *call) {
    weft_tensor *x = wf_onnx_input(call, 0), *indices = wf_onnx_input(call, 1);
    int axis = wf_onnx_axis_attribute(call, x, 0);
    if (!wf_onnx_input_value(call, 1).fixed || wf_onnx_elements(indices) != 1 || wf_onnx_rank(indices) > 1)
        return weft_take(x, indices, axis);
    int64_t index = wf_onnx_read_int(call, 1), extent = weft_tensor_shape(x).at[axis];
    if (index < -extent || index >= extent)
        WF_ONNX_FAIL(call, "index %" PRId64 " is outside axis %d, of extent %" PRId64, index, axis, extent);
    weft_tensor *picked = weft_slice(x, axis, index, index == -1 ? INT64_MAX : index + 1, 1);
    return wf_onnx_rank(indices) ? picked : weft_squeeze(picked, WEFT_DIMS(axis));
}

/* The indices may cover only the start of the other axes. */
static weft_tensor *gather_elements(wf_onnx_call *call) {
    weft_tensor *x = wf_onnx_input(call, 0), *indices = wf_onnx_input(call, 1);
    int axis = wf_onnx_axis_attribute(call, x, 0);
    weft_dims covered = weft_tensor_shape(indices);
    for (int i = 0; i < covered.count && covered.count == wf_onnx_rank(x); i++)
        if (i != axis)
            x = weft_slice(x, i, 0, covered.at[i], 1);
    return weft_take_along(x, indices, axis);
}

static int64_t product_between(weft_dims shape, int first, int end) {
    int64_t product = 1;
    for (int i = first; i < end; i++)
        product *= shape.at[i];
    return product;
}

/* Tuples of coordinates along the last axis, as row-major positions among `extents`. Looking each coordinate up in a
 * list of its own positions both checks it and resolves a negative one. */
static weft_tensor *flat_positions(wf_onnx_call *call, weft_tensor *tuples, const int64_t *extents, int count) {
    weft_tensor *position = NULL;
    for (int i = 0; i < count; i++) {
        weft_tensor *coordinate = weft_slice(tuples, -1, i, i + 1, 1);
        if (count > 1)
            coordinate = weft_take(weft_iota(call->context, WEFT_I64, extents[i]), coordinate, 0);
        position = position ? weft_add(weft_mul_scalar(position, (double)extents[i]), coordinate) : coordinate;
    }
    return position;
}

static weft_tensor *gather_nd(wf_onnx_call *call) {
    weft_tensor *x = wf_onnx_input(call, 0), *tuples = wf_onnx_input(call, 1);
    weft_dims from = weft_tensor_shape(x), shape = weft_tensor_shape(tuples);
    int batch = wf_onnx_axis(call, wf_onnx_int(call, "batch_dims", 0), shape.count);
    int64_t width = shape.at[--shape.count];
    if (width < 1 || width > from.count - batch)
        WF_ONNX_FAIL(call, "indices of %" PRId64 " coordinates do not fit data of rank %d", width, from.count);
    for (int i = 0; i < batch; i++)
        if (from.at[i] != shape.at[i])
            WF_ONNX_FAIL(call, "the data and the indices differ in batch axis %d", i);
    int rest = batch + (int)width;
    int64_t batches = product_between(from, 0, batch);
    weft_tensor *positions = weft_reshape(flat_positions(call, tuples, from.at + batch, (int)width),
                                          WEFT_DIMS(batches, product_between(shape, batch, shape.count), 1));
    weft_tensor *rows = weft_reshape(
        x, WEFT_DIMS(batches, product_between(from, batch, rest), product_between(from, rest, from.count)));
    for (int i = rest; i < from.count; i++)
        wf_onnx_push(call, &shape, from.at[i]);
    return weft_reshape(weft_take_along(rows, positions, 1), shape);
}

static weft_tensor *reverse_sequence(wf_onnx_call *call) {
    weft_tensor *x = wf_onnx_input(call, 0);
    weft_dims shape = weft_tensor_shape(x);
    int time = wf_onnx_axis(call, wf_onnx_int(call, "time_axis", 0), shape.count);
    int batch = wf_onnx_axis(call, wf_onnx_int(call, "batch_axis", 1), shape.count);
    if (time + batch != 1)
        WF_ONNX_FAIL(call, "the time and batch axes must be the first two");
    weft_tensor *steps =
        wf_onnx_align_left(call, weft_iota(call->context, WEFT_I64, shape.at[time]), shape.count - time);
    weft_tensor *lengths = weft_reshape(wf_onnx_input(call, 1), WEFT_DIMS(shape.at[batch]));
    lengths = wf_onnx_align_left(call, lengths, shape.count - batch);
    weft_tensor *mirrored = weft_sub(weft_sub_scalar(lengths, 1), steps);
    return weft_take_along(x, weft_select(weft_less(steps, lengths), mirrored, steps), time);
}

/* clang-format off */
const wf_onnx_op wf_onnx_gather_ops[] = {
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"ReverseSequence", reverse_sequence},
    {0},
};

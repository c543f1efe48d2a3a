/* Loop and Scan, unrolled into the trace. */
#include "onnx/ops/loop.h"
#include <inttypes.h>

const wf_onnx_graph *wf_onnx_body(wf_onnx_call *call, size_t inputs, size_t outputs) {
    const wf_onnx_graph *body = wf_onnx_required(call, "body", WF_ONNX_GRAPH)->graph;
    if (body->inputs.count != inputs || body->outputs.count < outputs)
        WF_ONNX_FAIL(call, "its body has %zu inputs and %zu outputs, but needs %zu and %zu", body->inputs.count,
                     body->outputs.count, inputs, outputs);
    return body;
}

void wf_onnx_iterate(wf_onnx_call *call, const wf_onnx_graph *body, const wf_onnx_value *inputs,
                     wf_onnx_value *outputs) {
    if (call->iterations++ == WEFT_MOST_TRACED_ITERATIONS)
        WF_ONNX_REFUSE(call->arena, WEFT_UNSUPPORTED, "the model's loops run more than %d iterations in all",
                       WEFT_MOST_TRACED_ITERATIONS);
    for (size_t i = 0; i < body->inputs.count; i++)
        call->values[body->inputs.at[i]] = inputs[i];
    wf_onnx_run_graph(call, body);
    for (size_t i = 0; i < body->outputs.count; i++)
        outputs[i] = call->values[body->outputs.at[i]];
}

static wf_onnx_value dense(wf_onnx_call *call, weft_tensor *tensor, bool fixed) {
    return (wf_onnx_value){WF_ONNX_DENSE, fixed, wf_onnx_checked(call, tensor)};
}

weft_tensor *wf_onnx_body_tensor(wf_onnx_call *call, const wf_onnx_value *outputs, size_t index) {
    if (outputs[index].kind != WF_ONNX_DENSE)
        WF_ONNX_FAIL(call, "output %zu of its body is absent or a sequence, not a tensor", index);
    return outputs[index].tensor;
}

/* The values that one output of the body took. */
typedef struct history {
    WF_LIST(weft_tensor *) values;
    bool varies;
} history;

static void record(wf_onnx_call *call, const wf_onnx_graph *body, const wf_onnx_value *outputs, size_t first,
                   history *histories) {
    for (size_t i = first; i < body->outputs.count; i++) {
        weft_tensor *value = wf_onnx_body_tensor(call, outputs, i);
        WF_PUSH(call->arena, histories[i].values, value);
        histories[i].varies |= !outputs[i].fixed;
    }
}

static wf_onnx_value stacked(wf_onnx_call *call, const history *from, weft_port declared, int64_t axis) {
    if (from->values.count) {
        int along = wf_onnx_axis(call, axis, wf_onnx_rank(from->values.at[0]) + 1);
        return dense(call, weft_stack((size_t)from->values.count, from->values.at, along), !from->varies);
    }
    if (declared.shape.count == WEFT_ANY)
        WF_ONNX_FAIL(call, "it runs no iteration, and its body declares no type for what it would collect");
    int along = wf_onnx_axis(call, axis, declared.shape.count + 1);
    weft_tensor *one = weft_unsqueeze(weft_full(call->context, declared.dtype, declared.shape, 0), WEFT_DIMS(along));
    return dense(call, weft_slice(one, along, 0, 0, 1), true);
}

/* `values` is the condition, then the state. */
static bool goes_on(wf_onnx_call *call, const wf_onnx_value *values, size_t count) {
    weft_tensor *condition = weft_cast(wf_onnx_body_tensor(call, values, 0), WEFT_BOOL);
    weft_tensor **state = WF_NEW(call->arena, weft_tensor *, count);
    size_t tensors = 0;
    for (size_t i = 1; i < count && !values[0].fixed; i++)
        if (values[i].kind == WF_ONNX_DENSE)
            state[tensors++] = values[i].tensor;
    bool result;
    wf_onnx_ensure(call->arena, weft_loop_test(condition, tensors, state, &result));
    return result;
}

static weft_tensor *loop(wf_onnx_call *call) {
    size_t carried = call->node->inputs.count > 2 ? call->node->inputs.count - 2 : 0;
    size_t wanted = call->node->outputs.count > carried ? call->node->outputs.count : carried;
    const wf_onnx_graph *body = wf_onnx_body(call, carried + 2, wanted + 1);
    int64_t trips = wf_onnx_optional_input(call, 0) ? wf_onnx_read_int(call, 0) : INT64_MAX;

    /* The iteration's number and then the body's outputs, the first of which are its next inputs. */
    wf_onnx_value *values = WF_NEW(call->arena, wf_onnx_value, body->outputs.count + 1), *outputs = values + 1;
    for (size_t i = 0; i <= carried; i++)
        outputs[i] = wf_onnx_input_value(call, i + 1);
    if (!wf_onnx_optional_input(call, 1))
        outputs[0] = dense(call, weft_full(call->context, WEFT_BOOL, WEFT_NO_DIMS, 1), true);

    history *histories = WF_NEW(call->arena, history, body->outputs.count);
    const weft_tensor *known_true = NULL;
    for (int64_t trip = 0; trip < trips; trip++) {
        if (wf_onnx_body_tensor(call, outputs, 0) != known_true && !goes_on(call, outputs, carried + 1))
            break;
        /* Inside the body the condition is known to hold. */
        if (outputs[0].tensor != known_true)
            outputs[0] =
                dense(call, weft_full(call->context, WEFT_BOOL, weft_tensor_shape(outputs[0].tensor), 1), true);
        known_true = outputs[0].tensor;
        values[0] = dense(call, weft_full(call->context, WEFT_I64, WEFT_NO_DIMS, (double)trip), true);
        wf_onnx_iterate(call, body, values, outputs);
        record(call, body, outputs, carried + 1, histories);
    }
    for (size_t i = 1; i <= wanted; i++)
        wf_onnx_set_output_value(call, i - 1,
                                 i <= carried ? outputs[i] : stacked(call, &histories[i], body->output_types[i], 0));
    return NULL;
}

typedef struct scanning {
    const wf_onnx_graph *body;
    size_t carried;
    wf_onnx_ints input_axes, input_directions, output_axes, output_directions;
} scanning;

static wf_onnx_ints list_of(wf_onnx_call *call, const char *name, size_t count) {
    wf_onnx_ints list = wf_onnx_ints_attribute(call, name);
    if (list.count && list.count != count)
        WF_ONNX_FAIL(call, "the attribute '%s' holds %zu values, not %zu", name, list.count, count);
    return list.count ? list : (wf_onnx_ints){count, WF_NEW(call->arena, int64_t, count)};
}

static wf_onnx_value element(wf_onnx_call *call, wf_onnx_value of, int axis, int64_t index) {
    return dense(call, weft_squeeze(weft_slice(of.tensor, axis, index, index + 1, 1), WEFT_DIMS(axis)), of.fixed);
}

static int64_t common_extent(wf_onnx_call *call, int64_t known, weft_tensor *x, int axis) {
    int64_t extent = weft_tensor_shape(x).at[axis];
    if (known >= 0 && extent != known)
        WF_ONNX_FAIL(call, "its inputs differ in length: %" PRId64 " and %" PRId64, known, extent);
    return extent;
}

/* From the first state and the scanned tensors, the last state and the collected ones. */
static wf_onnx_value *scan_values(wf_onnx_call *call, const scanning *job, const wf_onnx_value *given) {
    const wf_onnx_graph *body = job->body;
    int *axes = WF_NEW(call->arena, int, job->input_axes.count);
    int64_t length = -1;
    for (size_t i = 0; i < job->input_axes.count; i++) {
        weft_tensor *x = given[job->carried + i].tensor;
        axes[i] = wf_onnx_axis(call, job->input_axes.at[i], wf_onnx_rank(x));
        length = common_extent(call, length, x, axes[i]);
    }
    wf_onnx_value *inputs = WF_NEW(call->arena, wf_onnx_value, body->inputs.count);
    wf_onnx_value *outputs = WF_NEW(call->arena, wf_onnx_value, body->outputs.count);
    history *histories = WF_NEW(call->arena, history, body->outputs.count);
    for (size_t i = 0; i < job->carried; i++)
        outputs[i] = given[i];
    for (int64_t step = 0; step < length; step++) {
        for (size_t i = 0; i < job->carried; i++)
            inputs[i] = outputs[i];
        for (size_t i = 0; i < job->input_axes.count; i++)
            inputs[job->carried + i] =
                element(call, given[job->carried + i], axes[i], job->input_directions.at[i] ? length - 1 - step : step);
        wf_onnx_iterate(call, body, inputs, outputs);
        record(call, body, outputs, job->carried, histories);
    }
    for (size_t i = job->carried; i < body->outputs.count; i++) {
        int64_t axis = job->output_axes.at[i - job->carried];
        outputs[i] = stacked(call, &histories[i], body->output_types[i], axis);
        if (job->output_directions.at[i - job->carried])
            outputs[i].tensor = weft_flip(outputs[i].tensor, (int)axis);
    }
    return outputs;
}

/* Opset 8 scans each entry of a batch, for a length of its own; the rest of what it collects is zeros. */
static wf_onnx_value *scan_batch(wf_onnx_call *call, const scanning *job, const wf_onnx_value *given) {
    const wf_onnx_graph *body = job->body;
    wf_onnx_ints lengths = wf_onnx_read_ints(call, 0);
    int64_t batch = lengths.at ? (int64_t)lengths.count : -1, longest = -1;
    for (size_t i = 0; i < body->inputs.count; i++) {
        batch = common_extent(call, batch, given[i].tensor, wf_onnx_axis(call, 0, wf_onnx_rank(given[i].tensor)));
        if (i >= job->carried)
            longest =
                common_extent(call, longest, given[i].tensor, wf_onnx_axis(call, 1, wf_onnx_rank(given[i].tensor)));
    }
    history *histories = WF_NEW(call->arena, history, body->outputs.count);
    wf_onnx_value *values = WF_NEW(call->arena, wf_onnx_value, body->inputs.count);
    for (int64_t entry = 0; entry < batch; entry++) {
        int64_t length = lengths.at ? lengths.at[entry] : longest;
        if (length < 0 || length > longest)
            WF_ONNX_FAIL(call, "a length of %" PRId64 " is outside 0 to %" PRId64, length, longest);
        for (size_t i = 0; i < body->inputs.count; i++) {
            values[i] = element(call, given[i], 0, entry);
            if (i >= job->carried)
                values[i].tensor = wf_onnx_checked(call, weft_slice(values[i].tensor, 0, 0, length, 1));
        }
        wf_onnx_value *results = scan_values(call, job, values);
        for (size_t i = job->carried; i < body->outputs.count; i++)
            results[i].tensor = weft_pad(results[i].tensor, 0, 0, longest - length, 0);
        record(call, body, results, 0, histories);
    }
    wf_onnx_value *outputs = WF_NEW(call->arena, wf_onnx_value, body->outputs.count);
    for (size_t i = 0; i < body->outputs.count; i++)
        outputs[i] = stacked(call, &histories[i], body->output_types[i], 0);
    return outputs;
}

static weft_tensor *scan(wf_onnx_call *call) {
    bool batched = !wf_onnx_since(call, 9);
    size_t count = call->node->inputs.count > batched ? call->node->inputs.count - batched : 0;
    int64_t scanned = wf_onnx_required_int(call, "num_scan_inputs");
    if (scanned < 1 || (size_t)scanned > count)
        WF_ONNX_FAIL(call, "it cannot scan %" PRId64 " of %zu inputs", scanned, count);
    scanning job = {.carried = count - (size_t)scanned};
    size_t wanted = call->node->outputs.count;
    job.body = wf_onnx_body(call, count, wanted > job.carried ? wanted : job.carried);
    job.input_axes = list_of(call, "scan_input_axes", (size_t)scanned);
    job.input_directions = list_of(call, batched ? "directions" : "scan_input_directions", (size_t)scanned);
    job.output_axes = list_of(call, "scan_output_axes", job.body->outputs.count - job.carried);
    job.output_directions = list_of(call, "scan_output_directions", job.output_axes.count);
    wf_onnx_value *given = WF_NEW(call->arena, wf_onnx_value, count);
    for (size_t i = 0; i < count; i++)
        given[i] = dense(call, wf_onnx_input(call, i + batched), wf_onnx_input_value(call, i + batched).fixed);
    const wf_onnx_value *outputs = (batched ? scan_batch : scan_values)(call, &job, given);
    for (size_t i = 0; i < wanted; i++)
        wf_onnx_set_output_value(call, i, outputs[i]);
    return NULL;
}

/* clang-format off */
const wf_onnx_op wf_onnx_loop_ops[] = {
    {"Loop", loop},
    {"Scan", scan},
    {0},
};

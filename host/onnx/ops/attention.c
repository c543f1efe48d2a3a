/* Attention and RotaryEmbedding. */
#include "onnx/op.h"
#include <inttypes.h>
#include <math.h>

/* Input `index` as [batch, heads, length, features]; of rank 3, it is [batch, length, heads * features]. */
static weft_tensor *by_heads(wf_onnx_call *call, size_t index, const char *heads_name) {
    weft_tensor *x = wf_onnx_input(call, index);
    weft_dims shape = weft_tensor_shape(x);
    if (shape.count == 4)
        return x;
    if (shape.count != 3)
        WF_ONNX_FAIL(call, "input %zu has rank %d, not 3 or 4", index, shape.count);
    int64_t heads = wf_onnx_required_int(call, heads_name);
    if (heads < 1 || shape.at[2] % heads)
        WF_ONNX_FAIL(call, "the %" PRId64 " features of input %zu do not make %" PRId64 " heads", shape.at[2], index,
                     heads);
    return weft_transpose(weft_reshape(x, WEFT_DIMS(shape.at[0], shape.at[1], heads, shape.at[2] / heads)), 1, 2);
}

static weft_tensor *like_first_input(wf_onnx_call *call, weft_tensor *y) {
    weft_dims shape = weft_tensor_shape(y);
    if (wf_onnx_rank(wf_onnx_input(call, 0)) == 4)
        return y;
    return weft_reshape(weft_transpose(y, 1, 2), WEFT_DIMS(shape.at[0], shape.at[2], shape.at[1] * shape.at[3]));
}

/* The key (1) or the value (2) after its past, which is also the output of that number. */
static weft_tensor *present(wf_onnx_call *call, size_t index) {
    weft_tensor *x = by_heads(call, index, "kv_num_heads"), *past = wf_onnx_optional_input(call, index + 3);
    x = past ? weft_concat(2, (weft_tensor *[]){past, x}, 2) : x;
    wf_onnx_set_output(call, index, x);
    return x;
}

/* A mask that is too short hides the remaining keys, and so do the counts of keys that are not padding. */
static weft_tensor *whole_mask(wf_onnx_call *call, int64_t keys) {
    weft_tensor *mask = wf_onnx_optional_input(call, 3), *counts = wf_onnx_optional_input(call, 6);
    bool adds = mask && weft_tensor_dtype(mask) != WEFT_BOOL;
    double hidden = adds ? -INFINITY : 0;
    mask = adds && !weft_dtype_is_float(weft_tensor_dtype(mask)) ? weft_cast(mask, WEFT_F32) : mask;
    int64_t covered = mask && wf_onnx_rank(mask) ? weft_tensor_shape(mask).at[wf_onnx_rank(mask) - 1] : keys;
    if (covered < keys)
        mask = weft_pad(mask, -1, 0, keys - covered, hidden);
    if (!counts)
        return mask;
    weft_tensor *real = weft_less(weft_iota(call->context, WEFT_I64, keys), wf_onnx_align_left(call, counts, 4));
    return mask ? weft_select(real, mask, weft_scalar_like(mask, hidden)) : real;
}

static weft_tensor *intermediate(wf_onnx_call *call, weft_tensor *query, weft_tensor *key,
                                 weft_attention_options options) {
    enum { PRODUCT, MASKED, CAPPED, WEIGHTS };
    int64_t stage = wf_onnx_int(call, "qk_matmul_output_mode", PRODUCT);
    if (stage < PRODUCT || stage > WEIGHTS)
        WF_ONNX_FAIL(call, "the attribute 'qk_matmul_output_mode' has the unknown value %" PRId64, stage);
    if (stage == PRODUCT)
        options = (weft_attention_options){.scale = options.scale};
    if (stage == MASKED)
        options.softcap = 0;
    return (stage == WEIGHTS ? weft_attention_weights : weft_attention_scores)(query, key, &options);
}

static weft_tensor *attention(wf_onnx_call *call) {
    weft_tensor *query = by_heads(call, 0, "q_num_heads"), *key = present(call, 1), *value = present(call, 2);
    weft_attention_options options = {.mask = whole_mask(call, weft_tensor_shape(key).at[2]),
                                      .scale = wf_onnx_real(call, "scale", 0),
                                      .causal = wf_onnx_int(call, "is_causal", 0),
                                      .past = weft_tensor_shape(wf_onnx_optional_input(call, 4)).at[2],
                                      .softcap = wf_onnx_real(call, "softcap", 0)};
    if (wf_onnx_wants_output(call, 3))
        wf_onnx_set_output(call, 3, intermediate(call, query, key, options));
    return like_first_input(call, weft_attention(query, key, value, &options));
}

static weft_tensor *angles(wf_onnx_call *call, size_t index, int64_t pairs) {
    weft_tensor *table = wf_onnx_input(call, index), *positions = wf_onnx_optional_input(call, 3);
    table = wf_onnx_checked(call, positions ? weft_take(table, positions, 0) : table);
    if (wf_onnx_rank(table) != 3 || weft_tensor_shape(table).at[2] != pairs)
        WF_ONNX_FAIL(call, "input %zu does not hold %" PRId64 " angles for each position", index, pairs);
    return weft_unsqueeze(table, WEFT_DIMS(1));
}

static weft_tensor *rotary_embedding(wf_onnx_call *call) {
    weft_tensor *x = by_heads(call, 0, "num_heads");
    int64_t rotated = wf_onnx_int(call, "rotary_embedding_dim", 0);
    int64_t pairs = (rotated ? rotated : weft_tensor_shape(x).at[3]) / 2;
    bool interleaved = wf_onnx_int(call, "interleaved", 0);
    return like_first_input(call,
                            weft_rotary_embedding(x, angles(call, 1, pairs), angles(call, 2, pairs), interleaved));
}

/* clang-format off */
const wf_onnx_op wf_onnx_attention_ops[] = {
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding},
    {0},
};

/* Attention and rotary position embedding, on floats. Options may be NULL.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_ATTENTION_H
#define WEFT_ATTENTION_H

#include "weft/core.h"

typedef struct weft_attention_options {
    /* Broadcasts to the scores: bool, true where a key may be seen, or floats that are added. NULL for none. */
    weft_tensor *mask;
    double scale; /* 0 means 1 / sqrt(features) */
    bool causal;  /* query i sees the keys up to `past` + i */
    int64_t past;
    /* If positive, scores become softcap * tanh(score / softcap) after a mask is added. Keys that are hidden, also by
     * adding -65504 or less, stay so. */
    double softcap;
} weft_attention_options;

/* softmax(scale * query * key^T) * value, for [..., heads, length, features]. Keys and values may have fewer heads,
 * each of which serves a run of query heads. A query that sees no key gives zeros. */
WEFT_API weft_tensor *weft_attention(weft_tensor *query, weft_tensor *key, weft_tensor *value,
                                     const weft_attention_options *options);
/* Its [..., heads, queries, keys] before and after the softmax. */
WEFT_API weft_tensor *weft_attention_scores(weft_tensor *query, weft_tensor *key,
                                            const weft_attention_options *options);
WEFT_API weft_tensor *weft_attention_weights(weft_tensor *query, weft_tensor *key,
                                             const weft_attention_options *options);

/* Rotates P pairs of features at the start of x's last axis, by angles whose cosines and sines broadcast to [..., P].
 * Pair i is the features 2i and 2i + 1 if `interleaved`, and else i and P + i. */
WEFT_API weft_tensor *weft_rotary_embedding(weft_tensor *x, weft_tensor *cosines, weft_tensor *sines, bool interleaved);

#endif

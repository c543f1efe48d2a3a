/* Random tensors, as pure functions of a seed: element i comes from Threefry-2x32-20 of the counter i, with the seed as
 * its key, on whichever device runs the op. A seed is a tensor of one integer, so a program can take it as an input.
 * Give each draw its own.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_RANDOM_H
#define WEFT_RANDOM_H

#include "weft/core.h"

/* Each element's 64 bits, as u64. */
WEFT_API weft_tensor *weft_random_bits(weft_tensor *seed, weft_dims shape);

/* Floats in [0, 1), and with mean 0 and deviation 1. */
WEFT_API weft_tensor *weft_random_uniform(weft_tensor *seed, weft_dtype dtype, weft_dims shape);
WEFT_API weft_tensor *weft_random_normal(weft_tensor *seed, weft_dtype dtype, weft_dims shape);

/* A bool for each of the probabilities. */
WEFT_API weft_tensor *weft_bernoulli(weft_tensor *seed, weft_tensor *probabilities);

/* [..., count] classes as i64, drawn with replacement by softmax(scores) of [..., classes]. */
WEFT_API weft_tensor *weft_multinomial(weft_tensor *seed, weft_tensor *scores, int64_t count);

/* Zeroes each element with probability `ratio`, in [0, 1), and divides the others by 1 - ratio. Those are the ones
 * where weft_bernoulli of 1 - ratio, as f32, is true. */
WEFT_API weft_tensor *weft_dropout(weft_tensor *seed, weft_tensor *x, double ratio);

#endif

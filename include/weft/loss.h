/* Classification losses. Options may be NULL.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_LOSS_H
#define WEFT_LOSS_H

#include "weft/core.h"

typedef enum weft_loss_reduction {
    WEFT_LOSS_MEAN = 0, /* the sum, divided by that of the targets' weights */
    WEFT_LOSS_SUM,
    WEFT_LOSS_EACH /* a loss per target */
} weft_loss_reduction;

typedef struct weft_loss_options {
    weft_loss_reduction reduction;
    weft_tensor *weights; /* one per class, or NULL */
    bool ignores;         /* targets equal to `ignored` have no loss and no weight */
    int64_t ignored;
} weft_loss_options;

/* Of floats [N, C, ...] and integer targets [N, ...]. A target that is no class fails the evaluation. */
WEFT_API weft_tensor *weft_nll_loss(weft_tensor *log_probabilities, weft_tensor *targets,
                                    const weft_loss_options *options);
/* The same after a log_softmax over the classes. */
WEFT_API weft_tensor *weft_cross_entropy(weft_tensor *scores, weft_tensor *targets, const weft_loss_options *options);

#endif

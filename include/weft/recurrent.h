/* Recurrent layers, with ONNX's equations and its order of gates. f16 and bf16 are computed in f32.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_RECURRENT_H
#define WEFT_RECURRENT_H

#include "weft/core.h"

typedef enum weft_cell {
    WEFT_CELL_PLAIN = 0,       /* one gate */
    WEFT_CELL_GRU,             /* update, reset, candidate; resets after the recurrent product, as PyTorch does */
    WEFT_CELL_GRU_RESET_FIRST, /* resets the state before that product */
    WEFT_CELL_LSTM,            /* input, output, forget, candidate */
    WEFT_CELL_LSTM_COUPLED     /* the forget gate is 1 - the input gate */
} weft_cell;

typedef enum weft_direction { WEFT_FORWARD = 0, WEFT_BACKWARD, WEFT_BOTH_WAYS } weft_direction;

typedef enum weft_gate_function {
    WEFT_GATE_USUAL = 0, /* the sigmoid for gates, and tanh for a candidate, an output and the plain cell */
    WEFT_GATE_SIGMOID,
    WEFT_GATE_TANH,
    WEFT_GATE_RELU,
    WEFT_GATE_AFFINE,           /* alpha * x + beta */
    WEFT_GATE_LEAKY_RELU,       /* x > 0 ? x : alpha * x */
    WEFT_GATE_THRESHOLDED_RELU, /* x > alpha ? x : 0 */
    WEFT_GATE_SCALED_TANH,      /* alpha * tanh(beta * x) */
    WEFT_GATE_HARD_SIGMOID,     /* clip(alpha * x + beta, 0, 1) */
    WEFT_GATE_ELU,              /* x > 0 ? x : alpha * (exp(x) - 1) */
    WEFT_GATE_SOFTSIGN,
    WEFT_GATE_SOFTPLUS
} weft_gate_function;

typedef struct weft_gate {
    weft_gate_function function;
    double alpha, beta;
} weft_gate;

/* Each is [D, batch, units], where D is 2 for WEFT_BOTH_WAYS and else 1. Only an LSTM has the second. */
typedef struct weft_recurrent_state {
    weft_tensor *hidden, *cell;
} weft_recurrent_state;

/* Each tensor may be NULL, for zeros or for the full length. */
typedef struct weft_recurrent_options {
    weft_cell cell;
    weft_direction direction;
    weft_tensor *bias;            /* [D, 2 * gates * units]: that of the inputs, then that of the state */
    weft_tensor *peepholes;       /* of an LSTM: [D, 3 * units] for the input, output and forget gates */
    weft_tensor *lengths;         /* integers [batch]; past its length a sequence gives 0 and keeps its state */
    weft_recurrent_state initial; /* the state before the first step */
    weft_gate functions[2][3];    /* for each direction: of the gates, of the candidate, of an LSTM's output */
    double clip;                  /* bounds what the first two get, unless it is 0 */
} weft_recurrent_options;

/* From x [steps, batch, inputs], `weights` [D, gates * units, inputs] and `recurrent` [D, gates * units, units], every
 * step's hidden state [steps, D, batch, units]. `options` and `last` may be NULL; on failure `last` gets the error. */
WEFT_API weft_tensor *weft_recurrent(weft_tensor *x, weft_tensor *weights, weft_tensor *recurrent,
                                     const weft_recurrent_options *options, weft_recurrent_state *last);

#endif

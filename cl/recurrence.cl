/* The steps of a recurrent layer, after its inputs were projected. Beyond passes.cl's words, the includer defines:
 *   V, WIDTH       a vector of T, and its length, which divides WF_UNIT_VECTOR
 *   LOAD, STORE    as vloadn(0, pointer) and vstoren(value, 0, pointer)
 *   ZERO           what a cast turns into a V of zeros
 *   E, MAP(v, e)   MAP replaces each x in v by the expression e; x is an E, which is either V or T
 *   OUTLINED       the qualifiers of a function that is not inlined
 *   MATH(name)     exp, expm1, log1p or tanh of an E
 * With D directions, B sequences, G gates and U padded units, the buffers are:
 *   1  the projected inputs [steps, B, D, G, U]     5  the peepholes, or a GRU's inner bias [D, 3, U]
 *   2  the weights [D, panel, unit, WF_GATE_PANEL]  6  the gates' settings [D, WF_GATE_SETTINGS]
 *   3  the first hidden and cell state [2, D, B, U] 7  room for the products and the reset state [D, B, pitch]
 *   4  the lengths [B]                              8  each step's output, then the two states [steps + 2, D, B, U] */

#define SPLAT(x) ((V)(ZERO) + (x))
#define PANEL_VECTORS (WIDTH == 1 ? 1 : WF_GATE_PANEL / WIDTH)

FUNCTION E OWN(clamped)(E x, T low, T high) {
    E above = x < (E)(low) ? (E)(low) : x;
    return above > (E)(high) ? (E)(high) : above;
}

FUNCTION E OWN(logistic)(E x) {
    return (E)(1) / ((E)(1) + MATH(exp)(-x));
}

#define POSITIVE_ELSE(otherwise) (x > (E)(0) ? x : (otherwise))

/* The third function, that of an LSTM's output, takes its argument unclipped. */
OUTLINED V OWN(activate)(V v, GLOBAL const T *settings, int index) {
    T alpha = settings[3 * index + 1], beta = settings[3 * index + 2];
    T clip = index < 2 ? settings[WF_GATE_SETTINGS - 1] : (T)INFINITY;
    MAP(v, OWN(clamped)(x, -clip, clip));
    switch ((int)settings[3 * index]) {
    case WF_GATE_SIGMOID: MAP(v, OWN(logistic)(x)); break;
    case WF_GATE_TANH: MAP(v, MATH(tanh)(x)); break;
    case WF_GATE_RELU: MAP(v, OWN(clamped)(x, 0, INFINITY)); break;
    case WF_GATE_AFFINE: MAP(v, alpha * x + beta); break;
    case WF_GATE_LEAKY_RELU: MAP(v, POSITIVE_ELSE(alpha * x)); break;
    case WF_GATE_THRESHOLDED_RELU: MAP(v, x <= (E)(alpha) ? (E)(0) : x); break;
    case WF_GATE_SCALED_TANH: MAP(v, alpha * MATH(tanh)(beta * x)); break;
    case WF_GATE_HARD_SIGMOID: MAP(v, OWN(clamped)(alpha * x + beta, 0, 1)); break;
    case WF_GATE_ELU: MAP(v, POSITIVE_ELSE(alpha * MATH(expm1)(x))); break;
    case WF_GATE_SOFTSIGN: MAP(v, x / ((E)(1) + fabs(x))); break;
    default: MAP(v, POSITIVE_ELSE((E)(0)) + MATH(log1p)(MATH(exp)(-fabs(x))));
    }
    return v;
}

FUNCTION int64_t OWN(pitch)(const wf_recurrence_pass *p) {
    return p->panels * WF_GATE_PANEL + p->padded_units;
}

/* PANEL_VECTORS of columns for `rows` sequences, which is a constant. */
FUNCTION void OWN(multiply)(int rows, GLOBAL const T *states, int64_t state_pitch, GLOBAL const T *weights,
                            int64_t units, GLOBAL T *out, int64_t out_pitch) {
    V sums[WF_SIMD_SEQUENCES][PANEL_VECTORS];
    UNROLL for (int i = 0; i < rows * PANEL_VECTORS; i++) {
        sums[i / PANEL_VECTORS][i % PANEL_VECTORS] = SPLAT(0);
    }
    for (int64_t k = 0; k < units; k++) {
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++) {
            V weight = LOAD(weights + k * WF_GATE_PANEL + j * WIDTH);
            UNROLL for (int i = 0; i < rows; i++) {
                sums[i][j] += states[i * state_pitch + k] * weight;
            }
        }
    }
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++) {
            STORE(sums[i][j], out + i * out_pitch + j * WIDTH);
        }
    }
}

/* An item's share: sequences `row` on, counted through the directions, and every `stride`th piece from `offset`. */
typedef struct OWN(share) {
    int64_t direction, row, rows, offset, stride;
} OWN(share);

FUNCTION void OWN(products)(GLOBAL void *const *buffers, const wf_recurrence_pass *p, OWN(share) s, bool late,
                            bool backwards) {
    int64_t pitch = OWN(pitch)(p), state_pitch = late ? pitch : p->padded_units, piece = PANEL_VECTORS * WIDTH;
    int64_t first = (late ? p->early_panels : 0) * WF_GATE_PANEL;
    int64_t pieces = ((late ? p->panels : p->early_panels) * WF_GATE_PANEL - first) / piece;
    GLOBAL T *out = (GLOBAL T *)buffers[7] + s.row * pitch;
    GLOBAL T *hidden = (GLOBAL T *)buffers[8] + (p->steps * p->directions * p->batch + s.row) * p->padded_units;
    GLOBAL const T *states = late ? out + p->panels * WF_GATE_PANEL : hidden;
    for (int64_t i = s.offset; i < pieces; i += s.stride) {
        int64_t column = first + (backwards ? pieces - 1 - i : i) * piece;
        int64_t panel = s.direction * p->panels + column / WF_GATE_PANEL;
        GLOBAL const T *weights =
            (GLOBAL const T *)buffers[2] + panel * p->units * WF_GATE_PANEL + column % WF_GATE_PANEL;
        if (WIDTH > 1 && s.rows == WF_SIMD_SEQUENCES)
            OWN(multiply)(WF_SIMD_SEQUENCES, states, state_pitch, weights, p->units, out + column, pitch);
        else
            for (int64_t row = 0; row < s.rows; row++)
                OWN(multiply)(1, states + row * state_pitch, 0, weights, p->units, out + row * pitch + column, 0);
    }
}

/* Pointers to one vector of units of one sequence. Gates lie `apart`. */
typedef struct OWN(cell) {
    GLOBAL const T *input, *extra, *settings;
    GLOBAL T *product, *hidden, *memory;
    int64_t apart;
} OWN(cell);

#define SUM(index) (LOAD(c.input + c.apart * (index)) + LOAD(c.product + c.apart * (index)))
#define ACTIVATE(index, v) OWN(activate)(v, c.settings, index)

FUNCTION V OWN(lstm)(OWN(cell) c, bool coupled) {
    V memory = LOAD(c.memory);
    V input = ACTIVATE(0, SUM(0) + LOAD(c.extra) * memory);
    V forget = coupled ? SPLAT(1) - input : ACTIVATE(0, SUM(2) + LOAD(c.extra + 2 * c.apart) * memory);
    memory = forget * memory + input * ACTIVATE(1, SUM(3));
    STORE(memory, c.memory);
    return ACTIVATE(0, SUM(1) + LOAD(c.extra + c.apart) * memory) * ACTIVATE(2, memory);
}

FUNCTION V OWN(gru)(OWN(cell) c, const wf_recurrence_pass *p) {
    bool reset_first = p->cell == WF_CELL_GRU_RESET_FIRST;
    V recurrent = LOAD(c.product + (reset_first ? p->early_panels * WF_GATE_PANEL : 2 * c.apart)) + LOAD(c.extra);
    if (!reset_first)
        recurrent *= ACTIVATE(0, SUM(1));
    V update = ACTIVATE(0, SUM(0));
    return (SPLAT(1) - update) * ACTIVATE(1, LOAD(c.input + 2 * c.apart) + recurrent) + update * LOAD(c.hidden);
}

FUNCTION void OWN(cells)(GLOBAL void *const *buffers, const wf_recurrence_pass *p, OWN(share) s, int64_t step,
                         bool resets) {
    int64_t apart = p->padded_units, layer = p->directions * p->batch * apart;
    for (int64_t row = s.row; row < s.row + s.rows; row++) {
        int64_t sequence = row - s.direction * p->batch;
        int64_t length = LESSER(((GLOBAL const int *)buffers[4])[sequence], p->steps);
        int64_t time = p->reversed >> s.direction & 1 && step < length ? length - 1 - step : step;
        int64_t input = ((time * p->batch + sequence) * p->directions + s.direction) * p->gates * apart;
        for (int64_t unit = s.offset * WIDTH; unit < apart; unit += s.stride * WIDTH) {
            GLOBAL T *out = (GLOBAL T *)buffers[8] + row * apart + unit;
            struct OWN(cell) c = {(GLOBAL const T *)buffers[1] + input + unit,
                                  (GLOBAL const T *)buffers[5] + s.direction * 3 * apart + unit,
                                  (GLOBAL const T *)buffers[6] + s.direction * WF_GATE_SETTINGS,
                                  (GLOBAL T *)buffers[7] + row * OWN(pitch)(p) + unit,
                                  out + p->steps * layer,
                                  out + (p->steps + 1) * layer,
                                  apart};
            if (resets) {
                STORE(ACTIVATE(0, SUM(1)) * LOAD(c.hidden), c.product + p->panels * WF_GATE_PANEL);
                continue;
            }
            V hidden = SPLAT(0);
            if (step < length) {
                hidden = p->cell >= WF_CELL_LSTM    ? OWN(lstm)(c, p->cell == WF_CELL_LSTM_COUPLED)
                         : p->cell == WF_CELL_PLAIN ? ACTIVATE(0, SUM(0))
                                                    : OWN(gru)(c, p);
                STORE(hidden, c.hidden);
            }
            STORE(hidden, out + time * layer);
        }
    }
}

FUNCTION void OWN(first_state)(GLOBAL void *const *buffers, const wf_recurrence_pass *p, OWN(share) s) {
    int64_t layer = p->directions * p->batch * p->padded_units;
    GLOBAL const T *from = (GLOBAL const T *)buffers[3] + s.row * p->padded_units;
    GLOBAL T *to = (GLOBAL T *)buffers[8] + p->steps * layer + s.row * p->padded_units;
    for (int64_t i = s.offset * WIDTH; i < s.rows * p->padded_units; i += s.stride * WIDTH) {
        STORE(LOAD(from + i), to + i);
        STORE(LOAD(from + layer + i), to + layer + i);
    }
}

/* By teams. */
PASS(recurrence) {
    const wf_recurrence_pass p = *(GLOBAL const wf_recurrence_pass *)buffers[0];
    int64_t group = item / p.parts, direction = group / p.groups, sequence = group % p.groups * p.sequences;
    struct OWN(share) s = {direction, direction * p.batch + sequence, LESSER(p.sequences, p.batch - sequence),
                           item % p.parts * LANES + LANE, p.parts * LANES};
    for (int64_t phase = p.first; phase < p.end; phase++) {
        int64_t step = (phase - 1) / p.phases, within = (phase - 1) % p.phases;
        /* Every other step reads the weights from the end, where those that the cache still holds are. */
        if (phase == 0)
            OWN(first_state)(buffers, &p, s);
        else if (within % 2 == 0)
            OWN(products)(buffers, &p, s, within > 0, p.parts == 1 && step % 2);
        else
            OWN(cells)(buffers, &p, s, step, within < p.phases - 1);
        SYNC;
    }
}

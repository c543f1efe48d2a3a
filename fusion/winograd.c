/* The polynomials are evaluated at 0, at pairs of opposite points, and at infinity, in that order. Opposite points
 * share their even and odd parts. */
#include "fusion/winograd.h"
#include "fusion/value.h"
#include <math.h>
#include <stddef.h>

enum { MOST_PAIRS = WF_WINOGRAD_MOST_POINTS / 2 - 1 };

/* Points close to 1 on both sides lose the least to rounding, and these have exact powers. */
static double pair_point(int points, int pair) {
    if (points == 6)
        return pair ? 1.5 : 0.625;
    return pair == 0 ? 1 : pair == 1 ? 0.5 : 2;
}

/* The coefficients, lowest first, of the product of (z - point^2) over the pairs but `skipped`. Returns how many. */
static int expand_product(int points, int skipped, double *coefficients) {
    int count = 1;
    coefficients[0] = 1;
    for (int pair = 0; pair < points / 2 - 1; pair++) {
        if (pair == skipped)
            continue;
        coefficients[count++] = 0;
        for (int i = count - 1; i >= 0; i--)
            coefficients[i] = (i ? coefficients[i - 1] : 0) - pow(pair_point(points, pair), 2) * coefficients[i];
    }
    return count;
}

double wf_winograd_filter_weight(int points, int point, int tap) {
    if (point == points - 1)
        return points == 1 || tap == points - WF_WINOGRAD_OUTPUTS;
    double coefficients[MOST_PAIRS + 1], others = 0;
    int pair = point ? (point - 1) / 2 : -1, count = expand_product(points, pair, coefficients);
    if (!point)
        return (tap == 0) / coefficients[0];
    double at = pair_point(points, pair);
    for (int i = 0; i < count; i++)
        others += coefficients[i] * pow(at, 2 * i);
    return pow(point % 2 ? at : -at, tap) / (2 * at * at * others);
}

/* A sum of 0 is none. */
static wf_ref add_product(wf_ir *ir, wf_ref sum, double factor, wf_ref value) {
    if (factor != 1)
        value = wf_compute(ir, WF_MUL, WEFT_F32, value, wf_number(ir, WEFT_F32, factor));
    return sum ? wf_compute(ir, WF_ADD, WEFT_F32, sum, value) : value;
}

static wf_ref alternate_sum(wf_ir *ir, int points, int skipped, const wf_ref *first) {
    double coefficients[MOST_PAIRS + 1];
    wf_ref sum = 0;
    for (ptrdiff_t i = expand_product(points, skipped, coefficients) - 1; i >= 0; i--)
        sum = add_product(ir, sum, coefficients[i], first[2 * i]);
    return sum;
}

static void transform_inputs(wf_ir *ir, int points, const wf_ref *in, wf_ref *out) {
    out[0] = alternate_sum(ir, points, -1, in);
    out[points - 1] = alternate_sum(ir, points, -1, in + 1);
    for (int pair = 0; pair < points / 2 - 1; pair++) {
        wf_ref even = alternate_sum(ir, points, pair, in + 2);
        wf_ref odd = add_product(ir, 0, pair_point(points, pair), alternate_sum(ir, points, pair, in + 1));
        out[2 * pair + 1] = wf_compute(ir, WF_ADD, WEFT_F32, even, odd);
        out[2 * pair + 2] = wf_compute(ir, WF_SUB, WEFT_F32, even, odd);
    }
}

static void transform_products(wf_ir *ir, int points, const wf_ref *in, wf_ref *out) {
    out[0] = in[0];
    out[WF_WINOGRAD_OUTPUTS - 1] = in[points - 1];
    for (int i = 0; i < WF_WINOGRAD_OUTPUTS; i++)
        for (int pair = 0; pair < points / 2 - 1; pair++)
            out[i] = add_product(ir, out[i], pow(pair_point(points, pair), i),
                                 wf_compute(ir, i % 2 ? WF_SUB : WF_ADD, WEFT_F32, in[2 * pair + 1], in[2 * pair + 2]));
}

void wf_winograd_transform(wf_ir *ir, int points, bool to_outputs, wf_ref *values, int stride) {
    if (points == 1)
        return;
    wf_ref in[WF_WINOGRAD_MOST_POINTS] = {0}, out[WF_WINOGRAD_MOST_POINTS] = {0};
    for (ptrdiff_t i = 0; i < points; i++)
        in[i] = values[i * stride];
    (to_outputs ? transform_products : transform_inputs)(ir, points, in, out);
    for (ptrdiff_t i = 0; i < points; i++)
        values[i * stride] = out[i];
}

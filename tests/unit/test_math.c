/* cl/math.cl, compiled as C, against libm in f64. */
#include "base/numbers.h"
#include "cpu/loops/float_math.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#ifndef SWEEP_STEP
#define SWEEP_STEP 4099 /* between the bit patterns tried */
#endif

static const float edges[] = {0,       0x1p-149f, 0x1p-126f, 1e-8f,   0.5f,   0x1.fffffep-1f,  1,        0x1.000002p0f,
                              1.5f,    2,         3,         4,       88.72f, 88.73f,          103.9f,   104,
                              0x1p23f, 8388609,   16777215,  0x1p24f, 1e30f,  0x1.fffffep127f, INFINITY, NAN};

static float edge(size_t i) {
    return i % 2 ? -edges[i / 2] : edges[i / 2];
}

static float float_of(uint32_t bits) {
    return WF_REINTERPRET(uint32_t, float, bits);
}

/* Infinite for a wrong sign or a wrong special value. */
static double ulps(float got, double exact) {
    if (isnan(exact) || isnan(got))
        return isnan(exact) && isnan(got) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(exact))
        return INFINITY;
    if (exact == 0 || isinf(exact))
        return got == exact ? 0 : INFINITY;
    double size = fmin(fabs(exact), 0x1p128);
    return fabs(fmin(fabsf(got), 0x1p128) - size) / ldexp(1, (int)wf_max(ilogb(size) - 23, -149));
}

static void check(const char *name, float (*own)(float), double (*exact)(double), double allowed) {
    double worst = 0;
    for (size_t i = 0; i < 2 * WF_COUNT(edges); i++)
        worst = fmax(worst, ulps(own(edge(i)), exact(edge(i))));
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += SWEEP_STEP)
        worst = fmax(worst, ulps(own(float_of((uint32_t)bits)), exact(float_of((uint32_t)bits))));
    print_message("%s: %.2f ULPs\n", name, worst);
    assert_true(worst <= allowed);
}

static void unary_functions_are_close(void **state) {
    (void)state;
    check("exp", wf_exp, exp, 3);
    check("expm1", wf_expm1, expm1, 3);
    check("log", wf_log, log, 2);
    check("log1p", wf_log1p, log1p, 2);
    check("tanh", wf_tanh, tanh, 3);
    check("erf", wf_erf, erf, 4);
    check("sin", wf_sin, sin, 2);
    check("cos", wf_cos, cos, 2);
    check("tan", wf_tan, tan, 4);
}

static void limits_are_exact(void **state) {
    (void)state;
    assert_true(wf_exp(0) == 1 && wf_expm1(-INFINITY) == -1);
    assert_true(wf_tanh(INFINITY) == 1 && wf_tanh(-20) == -1);
    assert_true(wf_erf(INFINITY) == 1 && wf_erf(-5) == -1);
}

static double pow_ulps(float x, float y) {
    return ulps(wf_pow(x, y), pow((double)x, (double)y));
}

static void pow_is_close(void **state) {
    (void)state;
    double worst = 0;
    for (size_t i = 0; i < 2 * WF_COUNT(edges); i++)
        for (size_t j = 0; j < 2 * WF_COUNT(edges); j++)
            worst = fmax(worst, pow_ulps(edge(i), edge(j)));
    for (uint32_t bits = 1; bits < wf_bits_of_float(INFINITY); bits += SWEEP_STEP) {
        /* Results over the whole range, from any base and from one near 1, whose exponent is large. */
        float x = float_of(bits), near_one = float_of(wf_bits_of_float(0.5f) + bits % (1 << 24));
        float log_result = (float)(bits % 2003) / 10 - 108;
        worst = fmax(worst, pow_ulps(x, log_result / logf(x)));
        worst = fmax(worst, pow_ulps(near_one, log_result / logf(near_one)));
        worst = fmax(worst, pow_ulps(-x, (float)(bits % 19) / 2 - 4));
    }
    print_message("pow: %.2f ULPs\n", worst);
    assert_true(worst <= 4);
}

static void low_pow_is_close(void **state) {
    (void)state;
    double worst = 0;
    const float exponents[] = {0x1p-149f, 0.1f, 1 / 2.4f, 1 / 2.2f, 0.75f, 1.5f, 2.2f, 2.4f, 2.9999998f};
    for (const float *y = exponents; y < exponents + WF_COUNT(exponents); y++) {
        for (size_t i = 0; i < 2 * WF_COUNT(edges); i++)
            worst = fmax(worst, ulps(wf_low_pow(edge(i), *y), pow((double)edge(i), (double)*y)));
        for (uint32_t bits = 1; bits < wf_bits_of_float(INFINITY); bits += SWEEP_STEP)
            worst = fmax(worst, ulps(wf_low_pow(float_of(bits), *y), pow((double)float_of(bits), (double)*y)));
    }
    print_message("low_pow: %.2f ULPs\n", worst);
    assert_true(worst <= 4);
}

/* The value of a positive 16-bit float; infinity's pattern gives the power of two that it displaces. */
static double decode(uint32_t bits, int fraction_bits) {
    int exponent = (int)(bits >> fraction_bits), bias = (1 << (14 - fraction_bits)) - 1;
    double fraction = ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
    return exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
}

static void check_narrowing(float (*narrow)(float), int fraction_bits) {
    uint32_t infinity = 0x7fffU >> fraction_bits << fraction_bits;
    for (uint32_t bits = 0; bits < infinity; bits++) {
        float value = (float)decode(bits, fraction_bits);
        float tie = (float)((value + decode(bits + 1, fraction_bits)) / 2);
        assert_int_equal(wf_bits_of_float(narrow(value)), bits);
        assert_int_equal(wf_bits_of_float(narrow(-value)), bits | 0x8000);
        assert_int_equal(wf_bits_of_float(narrow(nextafterf(tie, 0))), bits);
        assert_int_equal(wf_bits_of_float(narrow(tie)), bits + bits % 2);
        assert_int_equal(wf_bits_of_float(narrow(nextafterf(tie, INFINITY))), bits + 1);
    }
    assert_int_equal(wf_bits_of_float(narrow(0x1.fffffep127f)), infinity);
    assert_int_equal(wf_bits_of_float(narrow(-INFINITY)), infinity | 0x8000);
    assert_in_range(wf_bits_of_float(narrow(float_of(0x7f800001))), infinity + 1, 0x7fff);
    assert_in_range(wf_bits_of_float(narrow(float_of(0xffffffff))), infinity + 0x8001, 0xffff);
}

static void narrowing_rounds_to_even(void **state) {
    (void)state;
    check_narrowing(wf_narrow_f16, 10);
    check_narrowing(wf_narrow_bf16, 7);
}

static void widening_is_exact(void **state) {
    (void)state;
    for (uint32_t bits = 0; bits < 0x8000; bits++) {
        double exact = bits < 0x7c00 ? decode(bits, 10) : bits == 0x7c00 ? INFINITY : NAN;
        assert_true(ulps(wf_widen_f16(float_of(bits)), exact) == 0);
        assert_true(ulps(wf_widen_f16(float_of(bits | 0x8000)), -exact) == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_functions_are_close),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(pow_is_close),
        cmocka_unit_test(low_pow_is_close),
        cmocka_unit_test(narrowing_rounds_to_even),
        cmocka_unit_test(widening_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The least that reading two arrays and writing a third can cost, as a yardstick for fused chains. */
#include <stddef.h>

void add_loop(const float *restrict a, const float *restrict b, float *restrict out, size_t count);

void add_loop(const float *restrict a, const float *restrict b, float *restrict out, size_t count) {
#pragma omp parallel for simd schedule(static)
    for (size_t i = 0; i < count; i++)
        out[i] = a[i] + b[i];
}

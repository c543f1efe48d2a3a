/* Factoring and solving, a row at a time. See passes.cl. */

#define EACH_COLUMN(j, first) for (int64_t j = (first) + LANE; j < n; j += LANES)

/* By a team for each matrix. Buffers: the matrices, of which the upper triangles are read; U, where U'U is that. */
PASS(cholesky) {
    int64_t n = ((GLOBAL const wf_matrix_pass *)buffers[0])->order;
    GLOBAL const T *a = (GLOBAL const T *)buffers[1] + item * n * n;
    GLOBAL T *u = (GLOBAL T *)buffers[2] + item * n * n;
    for (int64_t k = 0; k < n; k++) {
        GLOBAL T *row = u + k * n;
        EACH_COLUMN(j, 0) row[j] = j < k ? 0 : a[k * n + j];
        SYNC;
        for (int64_t i = 0; i < k; i++) {
            T factor = u[i * n + k];
            EACH_COLUMN(j, k) row[j] -= factor * u[i * n + j];
        }
        SYNC;
        T root = row[k] > 0 ? sqrt(row[k]) : (T)NAN;
        SYNC;
        EACH_COLUMN(j, k) row[j] = j == k ? root : row[j] / root;
        SYNC;
    }
}

FUNCTION void OWN(substitute_strip)(GLOBAL void *const *buffers, int64_t item, int width) {
    const wf_matrix_pass p = *(GLOBAL const wf_matrix_pass *)buffers[0];
    int64_t n = p.order, start = item / p.strips * n * p.columns + item % p.strips * STRIP;
    GLOBAL const T *restrict lower = (GLOBAL const T *)buffers[1] + item / p.strips * n * n;
    GLOBAL const T *restrict b = (GLOBAL const T *)buffers[2] + start;
    GLOBAL T *restrict x = (GLOBAL T *)buffers[3] + start;
    for (int64_t i = 0; i < n; i++) {
        T rest[STRIP];
        for (int j = 0; j < width; j++)
            rest[j] = b[i * p.columns + j];
        for (int64_t k = 0; k < i; k++)
            for (int j = 0; j < width; j++)
                rest[j] -= lower[i * n + k] * x[k * p.columns + j];
        for (int j = 0; j < width; j++)
            x[i * p.columns + j] = rest[j] / lower[i * n + i];
    }
}

/* Buffers: lower triangular matrices, the right sides, the solutions. */
PASS(substitute) {
    GLOBAL const wf_matrix_pass *p = buffers[0];
    int width = (int)LESSER(STRIP, p->columns - item % p->strips * STRIP);
    if (width == STRIP)
        OWN(substitute_strip)(buffers, item, STRIP);
    else
        OWN(substitute_strip)(buffers, item, width);
}

/* The row from k on that is largest in column k, or NaN there. */
FUNCTION int64_t OWN(pivot_row)(GLOBAL const T *a, int64_t n, int64_t k) {
    int64_t best = k;
    T largest = fabs(a[k * n + k]);
    for (int64_t i = k + 1; i < n; i++) {
        T size = fabs(a[i * n + k]);
        if (size > largest || IS_NAN(size)) {
            best = i;
            largest = size;
        }
    }
    return best;
}

/* The exponents are summed apart, so that only a result out of range overflows. */
FUNCTION T OWN(diagonal_product)(GLOBAL const T *a, int64_t n) {
    T fraction = 1;
    int exponent = 0;
    for (int64_t k = 0; k < n; k++) {
        int own = 0, carried = 0;
        fraction = frexp(fraction * frexp(a[k * n + k], &own), &carried);
        exponent += own + carried;
    }
    return ldexp(fraction, exponent);
}

/* Elimination with partial pivoting, by a team for each matrix. Buffers: the matrices, room for them, the results. */
PASS(determinant) {
    const wf_matrix_pass p = *(GLOBAL const wf_matrix_pass *)buffers[0];
    int64_t n = p.order;
    GLOBAL T *a = (GLOBAL T *)buffers[2] + item * n * n;
    for (int64_t i = LANE; i < (p.first ? 0 : n * n); i += LANES)
        a[i] = ((GLOBAL const T *)buffers[1])[item * n * n + i];
    SYNC;
    for (int64_t k = p.first; k < p.end; k++) {
        GLOBAL T *row = a + k * n, *other = a + OWN(pivot_row)(a, n, k) * n;
        SYNC;
        /* Negating one of the two rows keeps the determinant. */
        EACH_COLUMN(j, other == row ? n : k) {
            T displaced = row[j];
            row[j] = other[j];
            other[j] = -displaced;
        }
        SYNC;
        for (int64_t i = k + 1; i < n; i++) {
            T factor = row[k] == 0 ? 0 : a[i * n + k] / row[k];
            EACH_COLUMN(j, k + 1) a[i * n + j] -= factor * row[j];
        }
        SYNC;
    }
    if (LANE == 0 && p.end == n)
        ((GLOBAL T *)buffers[3])[item] = OWN(diagonal_product)(a, n);
}

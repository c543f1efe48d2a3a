/* Running totals of one block. Buffers: the values, the scanned totals of the blocks, the result. See passes.cl. */

FUNCTION void OWN(scan_strip)(int combination, GLOBAL void *const *buffers, int64_t item, int width) {
    const wf_scan_pass p = *(GLOBAL const wf_scan_pass *)buffers[0];
    int64_t column = item % p.strips * STRIP, place = item / p.strips, block = place % p.blocks;
    int64_t start = (place / p.blocks * p.length + block * p.block) * p.inner + column;
    int64_t rows = LESSER(p.block, p.length - block * p.block), total = place * p.inner + column;
    GLOBAL const T *restrict values = (GLOBAL const T *)buffers[1] + start;
    GLOBAL const T *restrict totals = buffers[2];
    GLOBAL T *restrict out = buffers[3];
    bool carries = p.carries && block > 0;
    T running[STRIP];
    for (int64_t row = 0; row < rows; row++) {
        for (int j = 0; j < width; j++) {
            T value = values[row * p.inner + j];
            running[j] = row ? OWN(combine)(combination, running[j], value) : value;
        }
        /* The carry joins last, so that small terms are not lost against it one by one. */
        for (int j = 0; j < width && !p.totals_only; j++)
            out[start + row * p.inner + j] =
                carries ? OWN(combine)(combination, totals[total - p.inner + j], running[j]) : running[j];
    }
    for (int j = 0; j < width && rows > 0 && p.totals_only; j++)
        out[total + j] = running[j];
}

PASS(scan) {
    GLOBAL const wf_scan_pass *p = buffers[0];
    if (STRIP == 1 || p->inner == 1) {
        WITH_COMBINATION(p->combination, OWN(scan_strip), buffers, item, 1)
    } else {
        int width = (int)LESSER(STRIP, p->inner - item % p->strips * STRIP);
        WITH_COMBINATION(p->combination, OWN(scan_strip), buffers, item, width)
    }
}

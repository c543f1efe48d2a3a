/* How often each key occurs. Each item counts a piece of the keys in a table of its own; a second pass adds the tables.
 * See passes.cl. */

FUNCTION void OWN(clear_counts)(GLOBAL T *counts, int64_t length) {
    for (int64_t i = 0; i < length; i++)
        counts[i] = 0;
}

/* Half as many increments, in a square table after the counts, whose rows and columns add up to them. */
FUNCTION void OWN(count_pairs)(GLOBAL const unsigned char *keys, int64_t length, GLOBAL T *counts) {
    enum { STEP = 16 };
    GLOBAL T *pairs = counts + 256;
    OWN(clear_counts)(pairs, WF_BYTE_PAIRS);
    int64_t at = 0;
    for (; at + STEP <= length; at += STEP) {
        UNROLL for (int i = 0; i < STEP; i += 2) pairs[keys[at + i] | keys[at + i + 1] << 8]++;
    }
    for (; at < length; at++)
        counts[keys[at]]++;
    for (int row = 0; row < 256; row++) {
        T total = 0;
        for (int column = 0; column < 256; column++) {
            counts[column] += pairs[row * 256 + column];
            total += pairs[row * 256 + column];
        }
        counts[row] += total;
    }
}

/* Buffers: the keys, the tables. */
PASS(count_keys) {
    const wf_count_pass p = *(GLOBAL const wf_count_pass *)buffers[0];
    int64_t first = item * p.piece, end = LESSER(first + p.piece, p.keys);
    GLOBAL T *counts = (GLOBAL T *)buffers[2] + item * p.pitch;
    GLOBAL const unsigned char *bytes = buffers[1];
    OWN(clear_counts)(counts, p.levels);
    if (p.in_pairs) {
        OWN(count_pairs)(bytes + first, end - first, counts);
    } else if (p.key_bytes == 1) {
        for (int64_t i = first; i < end; i++)
            counts[bytes[i]]++;
    } else if (p.key_bytes == 2) {
        for (int64_t i = first; i < end; i++)
            counts[((GLOBAL const unsigned short *)bytes)[i]]++;
    } else {
        for (int64_t i = first; i < end; i++)
            counts[((GLOBAL const T *)bytes)[i]]++;
    }
}

/* Buffers: the tables, the totals. An item takes a strip of the levels. */
PASS(add_counts) {
    const wf_count_pass p = *(GLOBAL const wf_count_pass *)buffers[0];
    GLOBAL const T *restrict counts = (GLOBAL const T *)buffers[1] + item * STRIP;
    GLOBAL int64_t *restrict totals = (GLOBAL int64_t *)buffers[2] + item * STRIP;
    int64_t width = LESSER(STRIP, p.levels - item * STRIP);
    for (int64_t i = 0; i < width; i++)
        totals[i] = 0;
    for (int64_t piece = 0; piece < p.pieces; piece++)
        for (int64_t i = 0; i < width; i++)
            totals[i] += counts[piece * p.pitch + i];
}

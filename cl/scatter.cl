/* Each item copies the elements that it owns and applies their updates in order, so no two items meet.
 * Buffers: the target, the positions, their order if they are sorted, the updates, the result. See passes.cl. */

FUNCTION int64_t OWN(count_below)(GLOBAL const int *sorted, int64_t count, int64_t limit) {
    int64_t low = 0;
    while (low < count) {
        int64_t middle = (low + count) / 2;
        if (sorted[middle] < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

FUNCTION void OWN(scatter_strip)(int combination, GLOBAL void *const *buffers, int64_t item, int width) {
    const wf_scatter_pass p = *(GLOBAL const wf_scatter_pass *)buffers[0];
    int64_t column = item % p.strips * STRIP, place = item / p.strips, batch = place / p.ranges;
    int64_t first_row = place % p.ranges * p.range, rows = LESSER(p.range, p.rows - first_row);
    int64_t start = (batch * p.rows + first_row) * p.width + column;
    GLOBAL const T *restrict target = (GLOBAL const T *)buffers[1] + start;
    GLOBAL const int *restrict positions = (GLOBAL const int *)buffers[2] + batch * p.updates;
    GLOBAL const int *restrict order = (GLOBAL const int *)buffers[3] + batch * p.updates;
    GLOBAL const T *restrict updates = (GLOBAL const T *)buffers[4] + batch * p.updates * p.width + column;
    GLOBAL T *restrict out = (GLOBAL T *)buffers[5] + start;
    for (int64_t row = 0; row < rows; row++)
        for (int j = 0; j < width; j++)
            out[row * p.width + j] = target[row * p.width + j];

    int64_t first = p.sorted ? OWN(count_below)(positions, p.updates, first_row) : 0;
    int64_t end = p.sorted ? OWN(count_below)(positions, p.updates, first_row + rows) : p.updates;
    if (p.sorted && rows == 1 && combination == WF_COMBINE_REPLACE && first < end)
        first = end - 1;
    for (int64_t i = first; i < end; i++) {
        int64_t row = positions[i] - first_row;
        if (row < 0 || row >= rows)
            continue;
        int64_t update = p.sorted ? order[i] : i;
        for (int j = 0; j < width; j++)
            out[row * p.width + j] = OWN(combine)(combination, out[row * p.width + j], updates[update * p.width + j]);
    }
}

PASS(scatter) {
    GLOBAL const wf_scatter_pass *p = buffers[0];
    if (STRIP == 1 || p->width == 1) {
        WITH_COMBINATION(p->combination, OWN(scatter_strip), buffers, item, 1)
    } else {
        int width = (int)LESSER(STRIP, p->width - item % p->strips * STRIP);
        WITH_COMBINATION(p->combination, OWN(scatter_strip), buffers, item, width)
    }
}

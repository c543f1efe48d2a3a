/* Loads and stores between elements of type T in memory and values of type WIDE. Undefines both. */

/* Copies `count` elements, the last vector overlapping the one before so that nothing past the end is touched. */
#define COPY_RUN(name, to_type, from_type)                                                                             \
    WF_INLINE void name(to_type *to, const from_type *from, ptrdiff_t count) {                                         \
        if (count >= WF_CHUNK) {                                                                                       \
            for (ptrdiff_t i = 0; i < count - WF_CHUNK; i += WF_CHUNK)                                                 \
                EACH_LANE(j) to[i + j] = (to_type)from[i + j];                                                         \
            EACH_LANE(j) to[count - WF_CHUNK + j] = (to_type)from[count - WF_CHUNK + j];                               \
        } else if (count >= 8) {                                                                                       \
            EACH_OF(j, 8) to[j] = (to_type)from[j];                                                                    \
            EACH_OF(j, 8) to[count - 8 + j] = (to_type)from[count - 8 + j];                                            \
        } else {                                                                                                       \
            for (ptrdiff_t i = 0; i < (count & 7); i++)                                                                \
                to[i] = (to_type)from[i];                                                                              \
        }                                                                                                              \
    }
COPY_RUN(TYPED(widen), WIDE, T)
COPY_RUN(TYPED(narrow), T, WIDE)

WF_INLINE void TYPED(fill)(WIDE *to, int first, int end, WIDE value) {
    for (ptrdiff_t i = first & -WF_CHUNK; i < end; i += WF_CHUNK)
        EACH_LANE(j) to[i + j] = value;
}

WF_INLINE void TYPED(pick)(WIDE *restrict to, const T *restrict from, int64_t stride, int count) {
    for (int i = 0; i < count; i++)
        to[i] = (WIDE)from[i * stride];
}

/* Constant strides become shuffles. */
static void TYPED(load_strided)(WIDE *to, const T *from, int64_t stride, int count) {
    switch (stride) {
    case 0: TYPED(pick)(to, from, 0, count); break;
    case 2: TYPED(pick)(to, from, 2, count); break;
    case 3: TYPED(pick)(to, from, 3, count); break;
    case 4: TYPED(pick)(to, from, 4, count); break;
    default: TYPED(pick)(to, from, stride, count);
    }
}

static void TYPED(gather)(WIDE *to, const wf_access *access, int row, int64_t start) {
    const wf_access at = *access;
    for (int lane = at.first_lane; lane < at.end_lane; lane++) {
        int64_t offset = at.lane_offsets ? WF_LANE(int64_t, at.lane_offsets, row, lane) : 0;
        bool valid = !at.mask || WF_LANE(int32_t, at.mask, row, lane);
        to[lane] = valid ? (WIDE)((const T *)at.memory)[start + offset + lane * at.lane_stride] : (WIDE)at.fill;
    }
}

WF_INLINE int64_t TYPED(row_start)(const wf_access *at, int row) {
    return at->base + row * at->row_stride + (at->row_offsets ? WF_LANE(int64_t, at->row_offsets, row, 0) : 0);
}

typedef T TYPED(side) __attribute__((vector_size(SIDE * sizeof(T)), aligned(sizeof(T)), may_alias));

/* Three rounds of interleaving the first half of the lines with the second transpose a square. */
WF_INLINE void TYPED(transpose_square)(T *to, int64_t to_pitch, const T *from, int64_t from_pitch) {
    TYPED(side) lines[SIDE], mixed[SIDE];
    UNROLLED for (int i = 0; i < SIDE; i++) lines[i] = *(const TYPED(side) *)(from + i * from_pitch);
    UNROLLED for (int round = 0; round < 3; round++) {
        UNROLLED for (int i = 0; i < SIDE; i += 2) {
            TYPED(side) a = lines[i / 2], b = lines[(i + SIDE) / 2];
            mixed[i] = (TYPED(side)){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
            mixed[i + 1] = (TYPED(side)){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
        }
        UNROLLED for (int i = 0; i < SIDE; i++) lines[i] = mixed[i];
    }
    UNROLLED for (int i = 0; i < SIDE; i++) *(TYPED(side) *)(to + i * to_pitch) = lines[i];
}

/* to[j][i] = from[i][j], in squares of which the last overlap those before. */
static void TYPED(transpose)(T *to, int64_t to_pitch, const T *from, int64_t from_pitch, int lines, int length) {
    for (int line = 0; line < lines; line += SIDE)
        for (int place = 0; place < length; place += SIDE) {
            int64_t i = wf_min(line, lines - SIDE), j = wf_min(place, length - SIDE);
            TYPED(transpose_square)(to + j * to_pitch + i, to_pitch, from + i * from_pitch + j, from_pitch);
        }
}

/* Whether the block is whole, needs no widening, and lies in memory with its rows side by side. */
WF_INLINE bool TYPED(is_transposed)(const wf_access *at) {
    return sizeof(T) >= sizeof(int32_t) && at->row_stride == 1 && wf_abs(at->lane_stride) >= SIDE && !at->row_offsets &&
           !at->lane_offsets && !at->mask && at->rows >= SIDE && at->lanes >= SIDE &&
           at->end_row - at->first_row == at->rows && at->end_lane - at->first_lane == at->lanes;
}

/* Lanes that pad a row get the fill too: what was there before might be slow to compute with. */
static void TYPED(load)(const wf_view *value, const wf_access *access) {
    const wf_access at = *access;
    const wf_view out = *value;
    bool gathers = at.lane_offsets || (at.mask && at.mask->chunk_step);
    int count = at.end_lane - at.first_lane, padded = (at.lanes + WF_CHUNK - 1) & -WF_CHUNK;
    if (TYPED(is_transposed)(&at)) {
        for (int row = 0; row < at.rows; row++)
            TYPED(fill)((WIDE *)row_of(&out, row), at.lanes, padded, (WIDE)at.fill);
        TYPED(transpose)((T *)out.data, out.row_step / (ptrdiff_t)sizeof(T), (const T *)at.memory + at.base,
                         at.lane_stride, at.lanes, at.rows);
        return;
    }
    bool splats = !gathers && at.lane_stride == 0 && count == at.lanes;
    for (int row = 0; row < at.rows; row++) {
        WIDE *to = (WIDE *)row_of(&out, row);
        bool masked = at.mask && !gathers && !WF_LANE(int32_t, at.mask, row, 0);
        if (row < at.first_row || row >= at.end_row || count <= 0 || masked) {
            TYPED(fill)(to, 0, padded, (WIDE)at.fill);
            continue;
        }
        int64_t start = TYPED(row_start)(&at, row);
        if (splats) {
            TYPED(fill)(to, 0, padded, (WIDE)((const T *)at.memory)[start]);
            continue;
        }
        TYPED(fill)(to, 0, at.first_lane, (WIDE)at.fill);
        TYPED(fill)(to, at.end_lane, padded, (WIDE)at.fill);
        if (gathers) {
            TYPED(gather)(to, access, row, start);
            continue;
        }
        const T *from = (const T *)at.memory + (start + at.first_lane * at.lane_stride);
        if (at.lane_stride == 1)
            TYPED(widen)(to + at.first_lane, from, count);
        else
            TYPED(load_strided)(to + at.first_lane, from, at.lane_stride, count);
    }
}

static void TYPED(store)(const wf_view *value, const wf_access *access) {
    const wf_access at = *access;
    const wf_view in = *value;
    if (in.chunk_step && TYPED(is_transposed)(&at)) {
        TYPED(transpose)((T *)at.memory + at.base, at.lane_stride, (const T *)in.data,
                         in.row_step / (ptrdiff_t)sizeof(T), at.rows, at.lanes);
        return;
    }
    int varying = in.chunk_step ? -1 : 0; /* a mask for lane numbers */
    for (int row = 0; row < at.rows; row++) {
        const WIDE *from = (const WIDE *)row_of(&in, row);
        int64_t start = TYPED(row_start)(&at, row);
        T *to = (T *)at.memory;
        if (at.lane_offsets) {
            for (int lane = 0; lane < at.lanes; lane++)
                to[start + WF_LANE(int64_t, at.lane_offsets, row, lane) + lane * at.lane_stride] =
                    (T)from[lane & varying];
        } else if (at.lane_stride == 1 && varying) {
            TYPED(narrow)(to + start, from, at.lanes);
        } else {
            for (int lane = 0; lane < at.lanes; lane++)
                to[start + lane * at.lane_stride] = (T)from[lane & varying];
        }
    }
}

#undef T
#undef WIDE

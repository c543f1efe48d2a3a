/* Chooses which loops of a kernel are a block's rows and lanes, and how many of each it holds. */
#include "base/numbers.h"
#include "cpu/nest.h"

enum {
    BLOCK_ELEMENTS = 1024,   /* a few values of this size fit the first-level cache */
    WHOLE_ROW_LIMIT = 4096,  /* up to here, holding a row beats computing it again in each pass */
    TRANSPOSE_SIDE = 16,     /* rows that use up a cache line which the lanes stride over */
    MIN_SHARED_LANES = 64,   /* lanes are not cut shorter to make work for threads */
    KEPT_ROWS_PREFERENCE = 8 /* rows that are reduced cost a fold, and often put a predicate across the block */
};

int64_t wf_stride_along(const wf_ir *ir, wf_ref index, int variable) {
    const wf_instruction *sum = wf_at(ir, index);
    if (sum->kind == WF_IR_VARIABLE)
        return sum->number == variable;
    for (int i = 0; i < sum->term_count; i++) {
        const wf_instruction *term = wf_at(ir, (wf_ref)sum->terms[i].index);
        if (term->kind == WF_IR_VARIABLE && term->number == variable)
            return sum->terms[i].factor;
    }
    return 0;
}

/* The last loop, unless it would leave most of a chunk empty and another would not. */
static const wf_loop *choose_lanes(const wf_kernel *kernel) {
    if (kernel->loops.count == 0)
        return NULL;
    const wf_loop *last = &kernel->loops.at[kernel->loops.count - 1], *best = last;
    if (last->extent >= WF_CHUNK / 2)
        return last;
    for (int i = kernel->loops.count - 2; i >= 0; i--) {
        const wf_loop *loop = &kernel->loops.at[i];
        if (loop->extent > 2 * last->extent && wf_min(loop->extent, WF_CHUNK) > best->extent)
            best = loop;
    }
    return best;
}

/* A predicate on both needs a mask, where one on either is an interval. */
static bool share_a_predicate(const wf_ir *ir, const wf_loop *rows, const wf_loop *lanes) {
    uint64_t both = WF_BIT(rows->variable) | WF_BIT(lanes->variable);
    WF_EACH (instruction, ir->code)
        if (instruction->kind == WF_IR_WITHIN && (instruction->variables & both) == both)
            return true;
    return false;
}

static bool transposes(const wf_ir *ir, const wf_loop *rows, const wf_loop *lanes) {
    WF_EACH (access, ir->code)
        if ((access->kind == WF_IR_LOAD || access->kind == WF_IR_STORE) &&
            wf_abs(wf_stride_along(ir, access->operands[0], lanes->variable)) > 1 &&
            wf_abs(wf_stride_along(ir, access->operands[0], rows->variable)) == 1)
            return true;
    return false;
}

/* The innermost of the loops that fill a block best. */
static const wf_loop *choose_rows(const wf_kernel *kernel, const wf_loop *lanes) {
    const wf_loop *best = NULL;
    int64_t best_score = 0, room = wf_max(BLOCK_ELEMENTS / wf_round_up(lanes->extent, WF_CHUNK), 1);
    WF_EACH (loop, kernel->loops) {
        if (loop == lanes || share_a_predicate(&kernel->ir, loop, lanes))
            continue;
        int64_t score = wf_min(loop->extent, room) * (loop->reduced ? 1 : KEPT_ROWS_PREFERENCE);
        if (transposes(&kernel->ir, loop, lanes))
            score = wf_max(score, loop->extent * KEPT_ROWS_PREFERENCE) + 1;
        if (score >= best_score) {
            best = loop;
            best_score = score;
        }
    }
    return best;
}

/* The step of at most `limit`, a multiple of `unit`, that cuts `extent` most evenly. */
static int64_t even_step(int64_t extent, int64_t limit, int unit) {
    int64_t pieces = wf_ceil_div(extent, wf_max(limit / unit, 1) * unit);
    return wf_round_up(wf_ceil_div(extent, wf_max(pieces, 1)), unit);
}

static int64_t step_of(const wf_nest *nest, const wf_loop *loop) {
    if (loop->variable == nest->lanes.variable)
        return nest->lanes.step;
    return loop->variable == nest->rows.variable ? nest->rows.step : 1;
}

static int64_t count_blocks(const wf_kernel *kernel, const wf_nest *nest, bool reduced) {
    int64_t count = 1;
    WF_EACH (loop, kernel->loops)
        if (loop->reduced == reduced)
            count *= wf_ceil_div(loop->extent, step_of(nest, loop));
    return count;
}

static void size_blocks(const wf_kernel *kernel, const wf_loop *rows, const wf_loop *lanes, int min_blocks,
                        wf_nest *nest) {
    int64_t lane_limit = lanes->reduced && lanes->extent <= WHOLE_ROW_LIMIT ? WHOLE_ROW_LIMIT : BLOCK_ELEMENTS;
    if (rows && transposes(&kernel->ir, rows, lanes))
        lane_limit = BLOCK_ELEMENTS / wf_min(rows->extent, TRANSPOSE_SIDE);
    nest->lanes = (wf_axis){lanes->variable, even_step(lanes->extent, lane_limit, WF_CHUNK)};
    if (rows)
        nest->rows = (wf_axis){rows->variable, even_step(rows->extent, BLOCK_ELEMENTS / nest->lanes.step, 1)};

    while (count_blocks(kernel, nest, false) < min_blocks) {
        if (rows && !rows->reduced && nest->rows.step > 1)
            nest->rows.step = wf_ceil_div(nest->rows.step, 2);
        else if (!lanes->reduced && nest->lanes.step > MIN_SHARED_LANES)
            nest->lanes.step = wf_round_up(nest->lanes.step / 2, WF_CHUNK);
        else
            break;
    }
    nest->folded = (rows && rows->reduced ? WF_BY_ROW : 0) | (lanes->reduced ? WF_BY_LANE : 0);
}

void wf_choose_blocks(wf_arena *arena, const wf_kernel *kernel, int min_blocks, wf_nest *nest) {
    nest->variable_count = kernel->ir.variable_count + 1;
    nest->rows = (wf_axis){kernel->ir.variable_count, 1};
    nest->lanes = (wf_axis){kernel->ir.variable_count, WF_CHUNK};
    const wf_loop *lanes = choose_lanes(kernel);
    if (lanes)
        size_blocks(kernel, choose_rows(kernel, lanes), lanes, min_blocks, nest);

    nest->whole = WF_NEW(arena, wf_range, nest->variable_count);
    for (int i = 0; i < nest->variable_count; i++)
        nest->whole[i].end = 1;
    WF_EACH (loop, kernel->loops) {
        wf_axes *axes = loop->reduced ? &nest->reduced : &nest->kept;
        WF_PUSH(arena, *axes, (wf_axis){loop->variable, step_of(nest, loop)});
        nest->whole[loop->variable].end = loop->extent;
    }
    nest->blocks = count_blocks(kernel, nest, false);
    nest->sweep = count_blocks(kernel, nest, true);
}

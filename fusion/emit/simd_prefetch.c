/* A contraction's loops ask for what comes next a little at a time, so that fetching it overlaps the arithmetic. */
#include "base/numbers.h"
#include "fusion/emit/schedule.h"

enum { LINE_BYTES = 64, LEAST_LEFT_BYTES = 512 << 10 };

/* The steps of some axes, counted through. */
static wf_ref turn_of(wf_nest *nest, uint64_t loops, int64_t *turns) {
    wf_ref turn = wf_index_constant(&nest->writer->ir, 0);
    *turns = 1;
    WF_EACH (axis, nest->axes) {
        if (axis->loops & loops) {
            turn = wf_add_scaled(&nest->writer->ir, axis->counter, wf_axis_steps(axis, 1), turn);
            *turns *= wf_axis_steps(axis, 1);
        }
    }
    return turn;
}

/* Spreads over the steps of `loops` the block of `elements` that follows the one which `load` is now reading. */
static void prefetch_next(wf_nest *nest, wf_replacements start, wf_ref load, int64_t elements, uint64_t loops) {
    wf_writer *writer = nest->writer;
    const wf_kernel *kernel = writer->kernel;
    wf_ir *ir = &writer->ir;
    wf_ref index = wf_at(&kernel->ir, load)->operands[0];
    int64_t turns, binding = wf_at(&kernel->ir, load)->number;
    wf_ref turn = turn_of(nest, loops, &turns);
    WF_EACH_BIT (variable, kernel->contraction.depth)
        start.of[variable] = wf_index_constant(ir, 0);
    int64_t share = wf_ceil_div(elements, turns), size = (int64_t)weft_dtype_size(kernel->bindings.at[binding].dtype);
    index = wf_translate(&kernel->ir, ir, &start, NULL, &index, 1)[index];
    index = wf_add_scaled(ir, wf_scale(ir, index, 1, elements), share, turn);
    for (int offset = 0; offset < share * size; offset += LINE_BYTES)
        WF_LINE(writer, "WF_PREFETCH(b%d + %s, %d, 2);", (int)binding, wf_write(writer, index).text, offset);
}

/* The elements of a tile's rows, if they are one block of a large buffer; or 0. */
static int64_t left_block(const wf_nest *nest, int64_t depth) {
    const wf_kernel *kernel = nest->writer->kernel;
    const wf_instruction *left = wf_at(&kernel->ir, kernel->contraction.left);
    if (left->kind != WF_IR_LOAD || left->operands[1])
        return 0;
    const wf_binding *binding = &kernel->bindings.at[left->number];
    if (binding->local || binding->elements * (int64_t)weft_dtype_size(binding->dtype) < LEAST_LEFT_BYTES)
        return 0;
    WF_EACH (axis, nest->axes) {
        if (!(axis->loops & kernel->contraction.rows) || axis->unroll == 1 || __builtin_popcountll(axis->loops) != 1)
            continue;
        wf_stride stride = wf_stride_of(&kernel->ir, left->operands[0], wf_next_bit(axis->loops, 0));
        return !stride.irregular && stride.factor == depth ? depth * axis->unroll : 0;
    }
    return 0;
}

void wf_prefetch_operands(wf_nest *nest, wf_replacements first) {
    const wf_kernel *kernel = nest->writer->kernel;
    const wf_contraction *contraction = &kernel->contraction;
    int64_t depth = wf_variables_extent(&kernel->ir, contraction->depth), block = left_block(nest, depth);
    if (block)
        prefetch_next(nest, first, contraction->left, block, contraction->depth);
    if (nest->streams_panels && contraction->panel_width) {
        first.of[contraction->position_variable] = wf_index_constant(&nest->writer->ir, 0);
        prefetch_next(nest, first, contraction->right, depth * contraction->panel_width,
                      contraction->rows | contraction->depth);
    }
}

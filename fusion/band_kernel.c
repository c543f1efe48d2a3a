#include "fusion/band_kernel.h"
#include "base/numbers.h"
#include "fusion/index.h"
#include "fusion/translate.h"

static uint64_t lead_variables(const wf_kernel *kernel, int loops) {
    uint64_t variables = 0, unrolled = wf_choosing_variables(&kernel->ir);
    WF_EACH (loop, kernel->loops)
        if (!loop->reduced && !(unrolled & WF_BIT(loop->variable)) && __builtin_popcountll(variables) < loops)
            variables |= WF_BIT(loop->variable);
    return variables;
}

int64_t wf_lead_extent(const wf_kernel *kernel, int loops) {
    const wf_contraction *contraction = &kernel->contraction;
    uint64_t lead = lead_variables(kernel, loops);
    bool batch_first = lead && contraction->batch & WF_BIT(kernel->loops.at[0].variable);
    bool possible = !contraction->sum || !(lead & ~contraction->rows) || !(lead & ~contraction->batch) ||
                    (batch_first && lead == (contraction->batch | contraction->rows) &&
                     __builtin_popcountll(contraction->rows) == 1);
    return possible && __builtin_popcountll(lead) == loops ? wf_variables_extent(&kernel->ir, lead) : 0;
}

static bool index_follows(const wf_kernel *kernel, uint64_t lead, int64_t elements, wf_ref index) {
    const wf_ir *ir = &kernel->ir;
    WF_EACH (loop, kernel->loops) {
        if (!(lead & WF_BIT(loop->variable)))
            continue;
        wf_stride stride = wf_stride_of(ir, index, loop->variable);
        if (stride.irregular || stride.factor * loop->extent != elements)
            return false;
        elements = stride.factor;
    }
    return wf_at(ir, index)->low >= 0;
}

bool wf_follows_lead(const wf_kernel *kernel, int loops, int binding) {
    int64_t elements = kernel->bindings.at[binding].elements;
    WF_EACH (access, kernel->ir.code) {
        if ((access->kind != WF_IR_LOAD && access->kind != WF_IR_STORE) || access->number != binding)
            continue;
        /* Since the lead alone reaches the last part, an index that stays inside the buffer stays inside its part. */
        if ((access->kind == WF_IR_LOAD && access->operands[1]) ||
            wf_at(&kernel->ir, access->operands[0])->high >= elements ||
            !index_follows(kernel, lead_variables(kernel, loops), elements, access->operands[0]))
            return false;
    }
    return true;
}

/* The IR with the local bindings' indices counted from the band's start, which is a new variable. */
static wf_kernel with_local_indices(const wf_kernel *kernel, int64_t extent, uint64_t local) {
    wf_kernel result = *kernel;
    wf_ir *ir = &result.ir;
    *ir = wf_ir_create(kernel->ir.arena);
    ir->keeps_tests = kernel->ir.keeps_tests;
    wf_replacements same = {0};
    for (int i = 0; i < kernel->ir.variable_count; i++)
        same.of[i] = wf_variable(ir, wf_variable_extent(&kernel->ir, i));
    wf_ref start = wf_variable(ir, extent), *moved = WF_NEW(ir->arena, wf_ref, kernel->ir.code.count);
    for (wf_ref ref = 1; ref < kernel->ir.code.count; ref++) {
        wf_instruction copy = *wf_at(&kernel->ir, ref);
        for (int i = 0; i < 3; i++)
            copy.operands[i] = moved[copy.operands[i]];
        if ((copy.kind == WF_IR_LOAD || copy.kind == WF_IR_STORE) && local & WF_BIT(copy.number))
            copy.operands[0] =
                wf_add_scaled(ir, copy.operands[0], -(kernel->bindings.at[copy.number].elements / extent), start);
        moved[ref] = wf_translate_one(ir, copy, &same, moved);
    }
    result.stores.at = wf_arena_copy(ir->arena, kernel->stores.at, (size_t)kernel->stores.count, sizeof(wf_ref));
    wf_move_kernel_refs(&result, moved);
    return result;
}

wf_kernel wf_band_of(const wf_kernel *kernel, int loops, int64_t size, int64_t largest, uint64_t local) {
    wf_arena *arena = kernel->ir.arena;
    uint64_t lead = lead_variables(kernel, loops);
    int64_t extent = wf_variables_extent(&kernel->ir, lead);
    wf_kernel band = with_local_indices(kernel, extent, local);
    wf_ir ir = wf_ir_create(arena);
    ir.keeps_tests = kernel->ir.keeps_tests;
    wf_replacements replacements = {0};
    for (int i = 0; i < kernel->ir.variable_count; i++)
        replacements.of[i] = wf_variable(&ir, wf_variable_extent(&kernel->ir, i));
    band.bands = wf_ceil_div(extent, size);
    band.band_variable = ir.variable_count;
    wf_ref start = wf_limit(&ir, wf_scale(&ir, wf_variable(&ir, band.bands), size, 0), extent - size, largest);
    replacements.of[kernel->ir.variable_count] = start;
    wf_loop within = {.variable = ir.variable_count, .extent = size, .varies = largest};
    wf_ref flat = size > 1 ? wf_add_scaled(&ir, start, 1, wf_variable(&ir, size)) : start;
    wf_spread_index(&ir, kernel, lead, flat, &replacements);
    const wf_ref *moved = wf_translate(&band.ir, &ir, &replacements, NULL, band.stores.at, band.stores.count);
    band.ir = ir;
    wf_move_kernel_refs(&band, moved);

    band.loops.at = NULL;
    band.loops.count = band.loops.capacity = 0;
    uint64_t pending = lead;
    WF_EACH (loop, kernel->loops) {
        if (!(lead & WF_BIT(loop->variable)))
            WF_PUSH(arena, band.loops, *loop);
        else if (!(pending &= ~WF_BIT(loop->variable)) && size > 1)
            WF_PUSH(arena, band.loops, within);
    }
    wf_contraction *contraction = &band.contraction;
    if (contraction->sum && size > 1)
        *(lead & contraction->rows ? &contraction->rows : &contraction->batch) |= WF_BIT(within.variable);
    contraction->rows &= ~lead;
    contraction->batch &= ~lead;
    WF_EACH_BIT (binding, local) {
        band.bindings.at[binding].local = true;
        band.bindings.at[binding].elements = band.bindings.at[binding].elements / extent * wf_max(size, largest);
    }
    return band;
}

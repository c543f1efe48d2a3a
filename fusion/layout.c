#include "fusion/layout.h"
#include "base/numbers.h"
#include "fusion/index.h"

/* The stride in memory of a variable, or of a digit of one; 0 for any other index. */
static int64_t stride_of_digit(const wf_ir *ir, wf_ref digit, const int64_t *strides) {
    const wf_instruction *instruction = wf_at(ir, digit);
    int64_t scale = 1;
    if (instruction->kind == WF_IR_REMAINDER)
        instruction = wf_at(ir, instruction->operands[0]);
    if (instruction->kind == WF_IR_QUOTIENT) {
        scale = instruction->number;
        instruction = wf_at(ir, instruction->operands[0]);
    }
    return instruction->kind == WF_IR_VARIABLE ? scale * strides[instruction->number] : 0;
}

/* Appends the digits that a coordinate is made of, most significant first, as dimensions. Those that
 * are neighbours in memory too stay one. */
static bool add_digits(const wf_ir *ir, wf_ref coordinate, int64_t extent, const int64_t *strides, wf_layout *layout) {
    wf_sum sum = wf_sum_of(ir, coordinate);
    for (int taken = 0; taken < sum.count; taken++) {
        const wf_term *digit = sum.terms;
        while (digit < sum.terms + sum.count && digit->factor * (wf_at(ir, (wf_ref)digit->index)->high + 1) != extent)
            digit++;
        if (digit == sum.terms + sum.count || layout->shape.count == WEFT_MAX_RANK)
            return false;
        int64_t stride = stride_of_digit(ir, (wf_ref)digit->index, strides), count = extent / digit->factor;
        int last = layout->shape.count - 1;
        if (taken && layout->strides[last] == stride * count)
            count *= layout->shape.at[last];
        else
            last = layout->shape.count++;
        layout->strides[last] = stride;
        layout->shape.at[last] = count;
        extent = digit->factor;
    }
    return extent == 1;
}

void wf_lay_out_store(wf_draft *draft, wf_draft_store *store) {
    wf_ir *ir = &draft->kernel.ir;
    weft_dims shape = store->home->layout.shape;
    uint64_t variables = wf_point_variables(ir, &store->point);
    int64_t strides[WF_MAX_VARIABLES] = {0}, stride = 1;
    wf_ref in_loop_order = wf_index_constant(ir, 0);
    for (int i = draft->loops.count - 1; i >= 0; i--) {
        int variable = draft->loops.at[i].variable;
        if (variables & WF_BIT(variable)) {
            in_loop_order = wf_add_scaled(ir, in_loop_order, strides[variable] = stride, ir->variables[variable]);
            stride *= wf_variable_extent(ir, variable);
        }
    }
    wf_layout layout = {0};
    bool found = true;
    for (int i = 0; found && i < shape.count; i++)
        found = add_digits(ir, store->point.at[i], shape.at[i], strides, &layout);
    if (found && wf_element_index(ir, &layout, shape, &store->point) == in_loop_order)
        store->home->layout = layout;
    store->home->free = false;
    store->index = wf_element_index(ir, &store->home->layout, shape, &store->point);
    store->point = (wf_point){0};
}

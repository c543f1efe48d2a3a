/* Asking for a tensor to be stored, unless it is already. */
#include "fusion/coordinates.h"
#include "fusion/prepare.h"

/* Well below the movements at which grouping would store one of them. */
enum { MOST_VIEWS = 16 };

/* What x is a rearrangement of; `point` follows there. */
static const weft_tensor *source_of(wf_ir *ir, const weft_tensor *x, wf_point *point) {
    for (int views = 0;
         views < MOST_VIEWS && !x->storage && (x->op.primitive == WF_RESHAPE || x->op.primitive == WF_PERMUTE);
         views++) {
        wf_ref inside;
        *point = wf_input_point(ir, x, point, &inside);
        x = x->inputs[0];
    }
    return x;
}

static wf_ref row_major_index(wf_ir *ir, const weft_tensor *x, const wf_point *point) {
    wf_layout layout = wf_dense_layout(weft_tensor_shape(x), -1);
    return wf_element_index(ir, &layout, layout.shape, point);
}

static bool has_buffer(wf_arena *arena, const weft_tensor *x, bool in_order) {
    wf_ir ir = wf_ir_create(arena);
    wf_point point = wf_new_point(&ir, weft_tensor_shape(x));
    wf_ref wanted = row_major_index(&ir, x, &point);
    const weft_tensor *source = source_of(&ir, x, &point);
    return (source->op.primitive == WF_LEAF || source->op.primitive == WF_ROUTINE) &&
           (!in_order || row_major_index(&ir, source, &point) == wanted);
}

static weft_tensor *copied(wf_arena *arena, weft_tensor *x, bool in_order) {
    if (x->status != WEFT_OK || !wf_elements(x) || has_buffer(arena, x, in_order))
        return x;
    wf_op copy = wf_op_of(WF_COPY, x->op.dtype, weft_tensor_shape(x));
    copy.form = in_order ? 0 : WF_COPY_IN_ANY_LAYOUT;
    return wf_node(x->context, &copy, 1, &x);
}

bool wf_is_row_major(wf_arena *arena, const weft_tensor *x) {
    return x->status == WEFT_OK && has_buffer(arena, x, true);
}

weft_tensor *wf_row_major(wf_arena *arena, weft_tensor *x) {
    return copied(arena, x, true);
}

weft_tensor *wf_stored(wf_arena *arena, weft_tensor *x) {
    return copied(arena, x, false);
}

/* Movement as index arithmetic: each primitive maps the coordinates of its output to those of its input. */
#ifndef WF_COORDINATES_H
#define WF_COORDINATES_H

#include "fusion/ir.h"
#include "graph/tensor.h"

/* An element of a tensor. Where `valid` fails the coordinates may be anything, and the value is not used.
 * Zero past the rank, so that its bytes can be compared. */
typedef struct wf_point {
    wf_ref at[WEFT_MAX_RANK];
    wf_ref valid;
} wf_point;

/* The point of a new variable for each dimension above 1. */
wf_point wf_new_point(wf_ir *ir, weft_dims shape);
uint64_t wf_point_variables(const wf_ir *ir, const wf_point *point);

wf_point wf_reshape_point(wf_ir *ir, const wf_point *point, weft_dims from, weft_dims to);

/* The input's element for `point` of a movement's output. *inside becomes the predicate under which a pad reads it. */
wf_point wf_input_point(wf_ir *ir, const weft_tensor *movement, const wf_point *point, wf_ref *inside);
/* The reverse, for a reshape or a permute. */
wf_point wf_output_point(wf_ir *ir, const weft_tensor *movement, const wf_point *point);

/* `point` of a reduction's output, with `inner` (a point of `inner_shape`) spread over the reduced axes. */
wf_point wf_reduced_point(wf_ir *ir, const weft_tensor *reduction, const wf_point *point, const wf_point *inner,
                          weft_dims inner_shape);
/* The reduced extents of a reduction's or a contraction's first input. */
weft_dims wf_reduced_shape(const weft_tensor *reduction);

/* Where a tensor's elements are: reshape to `shape`, and the index is `offset` plus the coordinates times `strides`. */
typedef struct wf_layout {
    weft_dims shape;
    int64_t strides[WEFT_MAX_RANK];
    int64_t offset;
} wf_layout;

/* Row-major, except that `minor_axis`, unless it is -1, comes last. */
wf_layout wf_dense_layout(weft_dims shape, int minor_axis);
wf_ref wf_element_index(wf_ir *ir, const wf_layout *layout, weft_dims shape, const wf_point *point);

#endif

/* Ops that read an image at computed positions. */
#include "onnx/ops/convolution.h"

static weft_tensor *grid_sample(wf_onnx_call *call) {
    static const weft_interpolation modes[] = {WEFT_LINEAR, WEFT_LINEAR, WEFT_NEAREST, WEFT_CUBIC, WEFT_CUBIC};
    bool aligned = wf_onnx_int(call, "align_corners", 0);
    const weft_border borders[] = {WEFT_BORDER_ZERO, WEFT_BORDER_EDGE,
                                   aligned ? WEFT_BORDER_REFLECT : WEFT_BORDER_MIRROR};
    weft_sample_options options = {
        modes[wf_onnx_choice(call, "mode", 0, WF_ONNX_CHOICES("linear", "bilinear", "nearest", "cubic", "bicubic"))],
        borders[wf_onnx_choice(call, "padding_mode", 0, WF_ONNX_CHOICES("zeros", "border", "reflection"))]};
    return weft_grid_sample(wf_onnx_input(call, 0), wf_onnx_input(call, 1), aligned, &options);
}

static weft_tensor *affine_grid(wf_onnx_call *call) {
    wf_onnx_ints size = wf_onnx_read_ints(call, 1);
    if (size.count < 3)
        WF_ONNX_FAIL(call, "the size is not [N,C,...]");
    weft_dims extents = wf_onnx_dims(call, (wf_onnx_ints){size.count - 2, size.at + 2});
    return weft_affine_grid(wf_onnx_input(call, 0), extents, wf_onnx_int(call, "align_corners", 0));
}

static weft_tensor *roi_align(wf_onnx_call *call) {
    weft_roi_options options = {.scale = wf_onnx_real(call, "spatial_scale", 1),
                                .samples = wf_onnx_int(call, "sampling_ratio", 0),
                                .unshifted =
                                    wf_onnx_choice(call, "coordinate_transformation_mode", !wf_onnx_since(call, 16),
                                                   WF_ONNX_CHOICES("half_pixel", "output_half_pixel")),
                                .maximum = wf_onnx_choice(call, "mode", 0, WF_ONNX_CHOICES("avg", "max"))};
    weft_dims bins = WEFT_DIMS(wf_onnx_int(call, "output_height", 1), wf_onnx_int(call, "output_width", 1));
    return weft_roi_align(wf_onnx_input(call, 0), wf_onnx_input(call, 1), wf_onnx_input(call, 2), bins, &options);
}

/* Each row is an image's index and a box. */
static weft_tensor *max_roi_pool(wf_onnx_call *call) {
    weft_tensor *rows = wf_onnx_input(call, 1);
    weft_tensor *images =
        weft_cast(weft_reshape(weft_slice(rows, 1, 0, 1, 1), WEFT_DIMS(weft_tensor_shape(rows).at[0])), WEFT_I64);
    weft_roi_options options = {.scale = wf_onnx_real(call, "spatial_scale", 1)};
    weft_dims bins = wf_onnx_dims(call, wf_onnx_ints_attribute(call, "pooled_shape"));
    return weft_roi_max_pool(wf_onnx_input(call, 0), weft_slice(rows, 1, 1, INT64_MAX, 1), images, bins, &options);
}

static weft_tensor *deform_conv(wf_onnx_call *call) {
    weft_tensor *x = wf_onnx_input(call, 0);
    weft_conv_options options = wf_onnx_conv_options(call, x);
    options.bias = wf_onnx_optional_input(call, 3);
    return weft_deform_conv(x, wf_onnx_input(call, 1), wf_onnx_input(call, 2), wf_onnx_optional_input(call, 4),
                            &options);
}

static weft_tensor *col2im(wf_onnx_call *call) {
    weft_dims extents = wf_onnx_dims(call, wf_onnx_read_ints(call, 1));
    weft_sliding sliding = wf_onnx_sliding(call, 2 + extents.count);
    return weft_col2im(wf_onnx_input(call, 0), extents, wf_onnx_dims(call, wf_onnx_read_ints(call, 2)), &sliding);
}

/* clang-format off */
const wf_onnx_op wf_onnx_sampling_ops[] = {
    {"AffineGrid", affine_grid},
    {"Col2Im", col2im},
    {"DeformConv", deform_conv},
    {"GridSample", grid_sample},
    {"MaxRoiPool", max_roi_pool},
    {"RoiAlign", roi_align},
    {0},
};

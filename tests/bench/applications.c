/* An application's own work, written with the public API. Each is a program's function; see applications.py. */
#include <weft/weft.h>

enum { ROWS, COLUMNS, CHANNELS };

WEFT_API weft_build_function composite_frame, develop_photo, count_levels, diffuse_heat;

static weft_tensor *as_floats(weft_tensor *x) {
    return weft_cast(x, WEFT_F32);
}

static weft_tensor *rounded(weft_tensor *x, weft_dtype dtype) {
    return weft_cast(weft_round(x), dtype);
}

/* A camera's BGRA frame and a small mask from 0 to 1 are both resized to a background, over which the frame is laid. */
void composite_frame(weft_context *context, void *user, weft_tensor *const *inputs, weft_tensor **outputs) {
    (void)context, (void)user;
    weft_tensor *background = as_floats(inputs[2]);
    weft_dims shape = weft_tensor_shape(background);
    weft_tensor *frame = weft_resize(as_floats(inputs[0]), shape, NULL);
    weft_tensor *mask = weft_resize(inputs[1], WEFT_DIMS(shape.at[ROWS], shape.at[COLUMNS]), NULL);
    weft_tensor *change = weft_mul(weft_sub(frame, background), weft_unsqueeze(mask, WEFT_DIMS(CHANNELS)));
    outputs[0] = rounded(weft_add(background, change), WEFT_U8);
}

static weft_tensor *blur_along(weft_tensor *x, int axis) {
    const float taps[] = {1 / 16.0f, 4 / 16.0f, 6 / 16.0f, 4 / 16.0f, 1 / 16.0f};
    return weft_matmul(weft_window(x, axis, 5, 1, 1),
                       weft_constant(weft_tensor_context(x), WEFT_F32, WEFT_DIMS(5), taps));
}

/* A sensor's 16-bit RGB, three gains, a colour matrix, and a tone curve as a table from 16 bits to 8. */
void develop_photo(weft_context *context, void *user, weft_tensor *const *inputs, weft_tensor **outputs) {
    (void)context, (void)user;
    weft_tensor *linear = weft_matmul(weft_mul(as_floats(inputs[0]), inputs[1]), inputs[2]);
    weft_tensor *toned = weft_take(inputs[3], rounded(linear, WEFT_U16), 0);
    for (int axis = ROWS; axis <= COLUMNS; axis++)
        toned = weft_pad_border(toned, axis, 2, 2, WEFT_BORDER_EDGE);
    outputs[0] = rounded(blur_along(blur_along(as_floats(toned), ROWS), COLUMNS), WEFT_U8);
}

void count_levels(weft_context *context, void *user, weft_tensor *const *inputs, weft_tensor **outputs) {
    (void)context, (void)user;
    outputs[0] = weft_histogram(inputs[0], 256, 0, 256);
}

static weft_tensor *neighbours_along(weft_tensor *x, int axis) {
    return weft_add(weft_pad(x, axis, 1, -1, 0), weft_pad(x, axis, -1, 1, 0));
}

/* One step of the heat equation on a plate whose surroundings are at 0. */
void diffuse_heat(weft_context *context, void *user, weft_tensor *const *inputs, weft_tensor **outputs) {
    (void)context, (void)user;
    weft_tensor *around = weft_add(neighbours_along(inputs[0], ROWS), neighbours_along(inputs[0], COLUMNS));
    outputs[0] = weft_add(weft_mul_scalar(inputs[0], 0.2), weft_mul_scalar(around, 0.2));
}

/* Develops a photograph as an editor does while a slider moves: the pipeline is a program, traced once and replayed.
 * Usage: photo OUT.png. The left third of the result shows the original. */
#include "landscape.h"
#include "report.h"
#include <stb_image_write.h>

enum { WIDTH = 1920, HEIGHT = 1080 };
enum { ROWS, COLUMNS, CHANNELS };

static weft_tensor *mix_channels(weft_tensor *rgb, int outputs, const float *matrix) {
    return weft_matmul(rgb, weft_constant(weft_tensor_context(rgb), WEFT_F32, WEFT_DIMS(3, outputs), matrix));
}

static weft_tensor *luminance(weft_tensor *rgb) {
    return mix_channels(rgb, 1, (float[]){0.2126f, 0.7152f, 0.0722f});
}

static weft_tensor *white_balance(weft_tensor *rgb) {
    return mix_channels(rgb, 3, (float[]){1.08f, -0.02f, -0.01f, -0.03f, 1.02f, -0.03f, 0.0f, 0.0f, 1.0f});
}

static weft_tensor *blur_along(weft_tensor *x, int axis) {
    weft_tensor *windows = weft_window(weft_pad_border(x, axis, 2, 2, WEFT_BORDER_EDGE), axis, 5, 1, 1);
    return weft_mean(windows, WEFT_DIMS(-1), false);
}

static weft_tensor *sharpen(weft_tensor *rgb, double amount) {
    weft_tensor *grey = luminance(rgb);
    weft_tensor *detail = weft_sub(grey, blur_along(blur_along(grey, ROWS), COLUMNS));
    return weft_add(rgb, weft_mul_scalar(detail, amount));
}

static weft_tensor *saturate(weft_tensor *rgb, double amount) {
    weft_tensor *grey = luminance(rgb);
    return weft_add(grey, weft_mul_scalar(weft_sub(rgb, grey), amount));
}

/* The square of the distance from the middle along one axis, from 0 to 1. */
static weft_tensor *off_centre(weft_tensor *rgb, int axis) {
    weft_dims line = WEFT_DIMS(1, 1, 1);
    int64_t extent = line.at[axis] = weft_tensor_shape(rgb).at[axis];
    weft_tensor *position = weft_reshape(weft_iota(weft_tensor_context(rgb), WEFT_F32, extent), line);
    return weft_square(weft_sub_scalar(weft_mul_scalar(position, 2.0 / (double)extent), 1));
}

static weft_tensor *vignette(weft_tensor *rgb, double amount) {
    weft_tensor *distance = weft_add(off_centre(rgb, ROWS), off_centre(rgb, COLUMNS));
    return weft_mul(rgb, weft_scalar_sub(1, weft_mul_scalar(distance, amount)));
}

static void develop(weft_context *context, void *user, weft_tensor *const *inputs, weft_tensor **outputs) {
    (void)context, (void)user;
    weft_tensor *rgb = weft_pow_scalar(weft_div_scalar(weft_cast(inputs[0], WEFT_F32), 255), 2.2);
    weft_tensor *gain = weft_exp(weft_mul_scalar(inputs[1], log(2)));
    rgb = vignette(saturate(sharpen(white_balance(rgb), 0.4), 1.25), 0.22);
    rgb = weft_tanh(weft_mul(weft_relu(rgb), gain)); /* Highlights roll off instead of clipping. */
    outputs[0] = weft_cast(weft_round(weft_mul_scalar(weft_pow_scalar(rgb, 1 / 2.2), 255)), WEFT_U8);
}

static weft_program *make_pipeline(weft_context *context, const void *user) {
    (void)user;
    const weft_port ports[] = {{.name = "photo", .dtype = WEFT_U8, .shape = WEFT_DIMS(WEFT_ANY, WEFT_ANY, 3)},
                               {.name = "stops", .dtype = WEFT_F32, .shape = WEFT_NO_DIMS}};
    weft_program_options options = {
        .build = develop, .inputs = ports, .input_count = 2, .outputs = ports, .output_count = 1};
    weft_program *program;
    check(weft_program_create(context, &options, &program));
    return program;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fputs("usage: photo OUT.png\n", stderr);
        return 2;
    }
    static uint8_t original[HEIGHT][WIDTH][3], developed[HEIGHT][WIDTH][3];
    paint_landscape((uint8_t *)original, WIDTH, HEIGHT);
    float stops = 2.6f;
    const weft_array inputs[] = {
        {.dtype = WEFT_U8, .shape = WEFT_DIMS(HEIGHT, WIDTH, 3), .data = original, .bytes = sizeof original},
        {.dtype = WEFT_F32, .shape = WEFT_NO_DIMS, .data = &stops, .bytes = sizeof stops}};

    printf("Developing a photograph of %dx%d pixels\n", WIDTH, HEIGHT);
    run_and_report(make_pipeline, NULL, inputs, &(weft_array){.data = developed, .bytes = sizeof developed});

    for (int row = 0; row < HEIGHT; row++)
        memcpy(developed[row], original[row], sizeof original[row] / 3);
    if (!stbi_write_png(argv[1], WIDTH, HEIGHT, 3, developed, 0)) {
        perror(argv[1]);
        return 1;
    }
    printf("Wrote %s\n", argv[1]);
    return 0;
}

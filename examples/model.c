/* Runs an ONNX model: a small convolutional network that names the shapes drawn here.
 * Usage: model shapes.onnx. train_shapes.py made that file. */
#include "report.h"

enum { SIDE = 32, KINDS = 4, COUNT = 64 };
static const char *const names[KINDS] = {"disc", "square", "triangle", "cross"};

/* Whether a shape of radius 1 covers this point. */
static bool covers(int kind, float x, float y) {
    bool in_square = fabsf(x) < 1 && fabsf(y) < 1;
    switch (kind) {
    case 0: return x * x + y * y < 1;
    case 1: return in_square;
    case 2: return in_square && 2 * fabsf(x) < y + 1;
    default: return in_square && (fabsf(x) < 0.3f || fabsf(y) < 0.3f);
    }
}

static void draw(float picture[SIDE][SIDE], int index) {
    float radius = 7 + 0.07f * (float)index, left = (float)(13 + index % 7), top = (float)(14 + index % 5);
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            picture[row][column] = covers(index % KINDS, ((float)column - left) / radius, ((float)row - top) / radius);
}

static weft_program *load(weft_context *context, const void *path) {
    weft_program *program;
    check(weft_onnx_load(context, path, &program));
    return program;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fputs("usage: model shapes.onnx\n", stderr);
        return 2;
    }
    static float pictures[COUNT][SIDE][SIDE];
    float odds[COUNT][KINDS];
    for (int i = 0; i < COUNT; i++)
        draw(pictures[i], i);
    weft_array input = {
        .dtype = WEFT_F32, .shape = WEFT_DIMS(COUNT, 1, SIDE, SIDE), .data = pictures, .bytes = sizeof pictures};

    printf("Naming %d shapes with %s\n", COUNT, argv[1]);
    run_and_report(load, argv[1], &input, &(weft_array){.data = odds, .bytes = sizeof odds});

    int right = 0;
    for (int i = 0; i < COUNT; i++)
        right += odds[i][i % KINDS] > 0.5f;
    for (int i = 0; i < KINDS; i++)
        printf("%s %.0f%%, ", names[i], 100 * odds[i][i]);
    printf("...: %d of %d are right\n", right, COUNT);
    return right != COUNT;
}

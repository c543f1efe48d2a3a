/* What a call costs when its work is next to nothing. Prints a Markdown table, in microseconds. */
#include "base/clock.h"
#include "base/numbers.h"
#include "weft/weft.h"
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 64, BATCH = 200, BATCHES = 51 };

typedef struct subject {
    weft_context *context;
    weft_program *program;
    float values[COUNT], results[COUNT];
} subject;

static weft_tensor *four_ops(weft_tensor *x) {
    return weft_tanh(weft_add(weft_mul_scalar(x, 0.5), weft_abs(x)));
}

static void build(weft_context *context, void *user, weft_tensor *const *inputs, weft_tensor **outputs) {
    (void)context, (void)user;
    outputs[0] = four_ops(inputs[0]);
}

static weft_status lazily(subject *s, bool read) {
    weft_scope scope = weft_scope_begin(s->context);
    weft_tensor *y = four_ops(weft_tensor_create(s->context, WEFT_F32, WEFT_DIMS(COUNT), s->values));
    weft_status status = read ? weft_read(y, s->results, sizeof s->results) : weft_tensor_status(y);
    weft_scope_end(scope);
    return status;
}

static weft_status build_graph(subject *s) {
    return lazily(s, false);
}

static weft_status build_and_read(subject *s) {
    return lazily(s, true);
}

static weft_status run_program(subject *s) {
    weft_array input = {.dtype = WEFT_F32, .shape = WEFT_DIMS(COUNT), .data = s->values, .bytes = sizeof s->values};
    return weft_program_run(s->program, &input, &(weft_array){.data = s->results, .bytes = sizeof s->results});
}

static void check(weft_status status) {
    if (status != WEFT_OK) {
        (void)fprintf(stderr, "%s\n", weft_last_error());
        exit(1);
    }
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_microseconds(weft_status (*call)(subject *), subject *s) {
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = wf_seconds();
        for (int i = 0; i < BATCH; i++)
            check(call(s));
        times[batch] = (wf_seconds() - start) * 1e6 / BATCH;
    }
    qsort(times, BATCHES, sizeof *times, compare);
    return times[BATCHES / 2];
}

static void print_row(const char *name, weft_device_choice device) {
    static _Alignas(64) subject s;
    weft_port port = {.dtype = WEFT_F32, .shape = WEFT_DIMS(COUNT)};
    weft_program_options options = {.build = build, .inputs = &port, .input_count = 1, .output_count = 1};
    check(weft_context_create(&(weft_context_options){.device = device}, &s.context));
    check(weft_program_create(s.context, &options, &s.program));
    weft_status (*const calls[])(subject *) = {build_graph, build_and_read, run_program};
    printf("| %s |", name);
    for (size_t i = 0; i < WF_COUNT(calls); i++)
        printf(" %.2f |", median_microseconds(calls[i], &s));
    printf("\n");
    weft_program_release(s.program);
    weft_context_release(s.context);
}

int main(void) {
    puts("| device | build the graph | build and read it | run it as a program |\n| --- | ---: | ---: | ---: |");
    print_row("cpu", WEFT_DEVICE_CPU);
    print_row("auto", WEFT_DEVICE_AUTO);
    if (weft_devices(NULL, 0))
        print_row("opencl", WEFT_DEVICE_OPENCL);
    return 0;
}

/* The smallest use of Weft: a dense layer on lazy tensors, and what a mistake looks like. */
#include <stdio.h>
#include <weft/weft.h>

static weft_status print(weft_tensor *tensor) {
    char *text;
    weft_status status = weft_tensor_format(tensor, &text);
    puts(status == WEFT_OK ? text : weft_last_error());
    weft_free(text);
    return status;
}

int main(void) {
    weft_context *context;
    if (weft_context_create(NULL, &context) != WEFT_OK) {
        puts(weft_last_error());
        return 1;
    }
    weft_scope scope = weft_scope_begin(context);
    weft_tensor *x = weft_tensor_create(context, WEFT_F32, WEFT_DIMS(2, 3), (float[]){1, 2, 3, 4, 5, 6});
    weft_tensor *weights = weft_constant(context, WEFT_F32, WEFT_DIMS(3, 2), (float[]){1, 0, 0, 1, 1, -1});
    weft_tensor *bias = weft_constant(context, WEFT_F32, WEFT_DIMS(2), (float[]){0.5f, -0.5f});

    /* Nothing is computed until the result is read, and then all three ops run as one kernel. */
    weft_status status = print(weft_relu(weft_add(weft_matmul(x, weights), bias)));

    /* A failed op gives an error tensor that later ops pass on, so one check at the end is enough. */
    print(weft_relu(weft_add(weft_matmul(x, x), bias)));

    weft_scope_end(scope);
    weft_context_release(context);
    return status != WEFT_OK;
}

/* What the unit tests of the runtime share. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include "weft/weft.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_ok(call)                                                                                                \
    do {                                                                                                               \
        if ((call) != WEFT_OK)                                                                                         \
            fail_msg("%s", weft_last_error());                                                                         \
    } while (0)

/* Skips the test if it asks for OpenCL and there is none. */
static inline weft_context *open_context(weft_context_options options) {
    if (options.device != WEFT_DEVICE_CPU && weft_devices(NULL, 0) == 0)
        skip();
    weft_context *context;
    assert_ok(weft_context_create(&options, &context));
    return context;
}

static inline uint64_t groups_run(const weft_context *context) {
    weft_stats stats = weft_context_stats(context);
    return stats.kernels + stats.cpu_groups;
}

/* Two entries for a list of tests; *state points at the weft_device_choice. */
/* clang-format off */
#define ON_BOTH_EXECUTORS(test) \
    {#test " on the fallback", test, NULL, NULL, &(weft_device_choice){WEFT_DEVICE_CPU}}, \
    {#test " on OpenCL", test, NULL, NULL, &(weft_device_choice){WEFT_DEVICE_OPENCL}}
/* clang-format on */

static inline weft_context *open_executor(void **state) {
    return open_context((weft_context_options){.device = *(weft_device_choice *)*state});
}

#endif

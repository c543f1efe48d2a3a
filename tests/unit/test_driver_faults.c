/* A driver that fails on purpose: the table of OpenCL functions is replaced by one that counts and refuses calls. */
#include "opencl/api.h"
#include "runtime/context.h"
#include "support.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static wf_cl_api real;
static struct fault {
    long calls, first, last; /* the calls numbered from `first` to `last` fail */
    bool builds;             /* so does every build */
} fault;
static long objects; /* created or retained, less released */

static bool refuses(void) {
    fault.calls++;
    return fault.calls >= fault.first && fault.calls <= fault.last;
}

#define FAILING(name, parameters, arguments)                                                                           \
    static cl_int CL_API_CALL faulty_##name parameters {                                                               \
        return refuses() ? CL_OUT_OF_RESOURCES : real.name arguments;                                                  \
    }
#define CREATING(type, name, parameters, arguments)                                                                    \
    static type CL_API_CALL faulty_##name parameters {                                                                 \
        if (refuses()) {                                                                                               \
            *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;                                                                  \
            return NULL;                                                                                               \
        }                                                                                                              \
        type made = real.name arguments;                                                                               \
        objects += made != NULL;                                                                                       \
        return made;                                                                                                   \
    }
#define COUNTING(name, type, change)                                                                                   \
    static cl_int CL_API_CALL faulty_##name(type object) {                                                             \
        objects += (change);                                                                                           \
        return real.name(object);                                                                                      \
    }

/* clang-format off */
#define EVENTS cl_uint waits, const cl_event *wait, cl_event *event
typedef void CL_CALLBACK notice(const char *, const void *, size_t, void *);
CREATING(cl_context, CreateContext, (const cl_context_properties *p, cl_uint n, const cl_device_id *d, notice *f, void *u, cl_int *code), (p, n, d, f, u, code))
CREATING(cl_command_queue, CreateCommandQueue, (cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int *code), (c, d, p, code))
CREATING(cl_mem, CreateBuffer, (cl_context c, cl_mem_flags f, size_t n, void *host, cl_int *code), (c, f, n, host, code))
CREATING(cl_program, CreateProgramWithSource, (cl_context c, cl_uint n, const char **s, const size_t *l, cl_int *code), (c, n, s, l, code))
CREATING(cl_kernel, CreateKernel, (cl_program p, const char *name, cl_int *code), (p, name, code))
FAILING(SetKernelArg, (cl_kernel k, cl_uint i, size_t n, const void *v), (k, i, n, v))
FAILING(EnqueueReadBuffer, (cl_command_queue q, cl_mem m, cl_bool b, size_t o, size_t n, void *p, EVENTS), (q, m, b, o, n, p, waits, wait, event))
FAILING(EnqueueWriteBuffer, (cl_command_queue q, cl_mem m, cl_bool b, size_t o, size_t n, const void *p, EVENTS), (q, m, b, o, n, p, waits, wait, event))
FAILING(EnqueueNDRangeKernel, (cl_command_queue q, cl_kernel k, cl_uint n, const size_t *o, const size_t *g, const size_t *l, EVENTS), (q, k, n, o, g, l, waits, wait, event))
COUNTING(ReleaseContext, cl_context, -1)
COUNTING(ReleaseCommandQueue, cl_command_queue, -1)
COUNTING(ReleaseMemObject, cl_mem, -1)
COUNTING(RetainProgram, cl_program, 1)
COUNTING(ReleaseProgram, cl_program, -1)
COUNTING(ReleaseKernel, cl_kernel, -1)
/* clang-format on */

/* A lost device runs nothing afterwards, which a real one can only imitate by finishing first. */
static cl_int CL_API_CALL faulty_Finish(cl_command_queue queue) {
    cl_int code = real.Finish(queue);
    return refuses() ? CL_OUT_OF_RESOURCES : code;
}

static cl_int CL_API_CALL faulty_BuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                                              const char *options, void(CL_CALLBACK *done)(cl_program, void *),
                                              void *user) {
    return refuses() || fault.builds ? CL_BUILD_PROGRAM_FAILURE
                                     : real.BuildProgram(program, count, devices, options, done, user);
}

static int install(void **state) {
    (void)state;
    if (weft_devices(NULL, 0) == 0)
        return 0;
    real = wf_cl;
    /* clang-format off */
#define SWAP(name) wf_cl.name = faulty_##name;
    SWAP(CreateContext) SWAP(CreateCommandQueue) SWAP(CreateBuffer) SWAP(CreateProgramWithSource) SWAP(CreateKernel)
    SWAP(SetKernelArg) SWAP(EnqueueReadBuffer) SWAP(EnqueueWriteBuffer) SWAP(EnqueueNDRangeKernel) SWAP(Finish)
    SWAP(BuildProgram) SWAP(RetainProgram) SWAP(ReleaseContext) SWAP(ReleaseCommandQueue) SWAP(ReleaseMemObject)
    SWAP(ReleaseProgram) SWAP(ReleaseKernel)
    return 0;
    /* clang-format on */
}

enum { SIDE = 16, CELLS = SIDE * SIDE };

static void build(weft_context *context, void *user, weft_tensor *const *inputs, weft_tensor **outputs) {
    weft_tensor *product = weft_matmul(inputs[0], weft_constant(context, WEFT_F32, WEFT_DIMS(SIDE, SIDE), user));
    outputs[0] = weft_add(product, weft_sum(product, WEFT_DIMS(0), true));
}

/* As a program or lazily. A success must be the right result. */
static weft_status compute(weft_context *context, weft_program *program, float *ones) {
    float result[CELLS] = {0};
    weft_array input = {.dtype = WEFT_F32, .shape = WEFT_DIMS(SIDE, SIDE), .data = ones, .bytes = sizeof result};
    weft_status status;
    if (program) {
        status = weft_program_run(program, &input, &(weft_array){.data = result, .bytes = sizeof result});
    } else {
        weft_scope scope = weft_scope_begin(context);
        weft_tensor *x = weft_tensor_create(context, input.dtype, input.shape, ones), *y;
        build(context, ones, &x, &y);
        status = weft_read(y, result, sizeof result);
        weft_scope_end(scope);
    }
    for (int i = 0; i < CELLS && status == WEFT_OK; i++)
        assert_true(result[i] == SIDE + CELLS);
    return status;
}

static float *all_ones(void) {
    static float ones[CELLS];
    for (int i = 0; i < CELLS; i++)
        ones[i] = 1;
    return ones;
}

/* Once the fault has passed, the same context and program must work. */
static void live_through_fault(void) {
    weft_context *context;
    if (weft_context_create(&(weft_context_options){.device = WEFT_DEVICE_OPENCL, .cache_dir = ""}, &context))
        return;
    weft_port port = {.dtype = WEFT_F32, .shape = WEFT_DIMS(SIDE, SIDE)};
    float *ones = all_ones();
    weft_program_options options = {.build = build, .user = ones, .inputs = &port, .input_count = 1, .output_count = 1};
    weft_program *program;
    assert_ok(weft_program_create(context, &options, &program));
    (void)compute(context, program, ones);
    (void)compute(context, NULL, ones);
    long calls = fault.calls;
    fault.last = 0;
    assert_ok(compute(context, program, ones));
    assert_ok(compute(context, NULL, ones));
    weft_program_release(program);
    weft_context_release(context);
    fault.calls = calls;
}

static void fail_each_call(const char *share_memory, long duration) {
    if (weft_devices(NULL, 0) == 0)
        skip();
    setenv("WEFT_SHARE_MEMORY", share_memory, 1);
    long first = 0;
    do {
        first++;
        fault = (struct fault){.first = first, .last = first + duration - 1};
        objects = 0;
        live_through_fault();
        assert_int_equal(objects, 0);
    } while (fault.calls >= first);
    assert_true(first > 20);
    fault = (struct fault){0};
    unsetenv("WEFT_SHARE_MEMORY");
}

static void any_one_call_may_fail(void **state) {
    (void)state;
    fail_each_call("1", 1);
}

static void a_device_with_its_own_memory_may_be_lost_at_any_call(void **state) {
    (void)state;
    fail_each_call("0", 1000000);
}

static void a_failed_build_falls_back_unless_opencl_was_demanded(void **state) {
    (void)state;
    weft_context *demanding = open_context((weft_context_options){.device = WEFT_DEVICE_OPENCL, .cache_dir = ""});
    weft_context *automatic = open_context((weft_context_options){.schedule = WEFT_SCHEDULE_SIMD, .cache_dir = ""});
    fault = (struct fault){.builds = true};
    assert_int_equal(compute(demanding, NULL, all_ones()), WEFT_DEVICE_FAILED);
    assert_non_null(strstr(weft_last_error(), "could not build"));
    assert_ok(compute(automatic, NULL, all_ones()));
    assert_true(weft_context_stats(automatic).cpu_groups > 0 && weft_context_stats(automatic).kernels == 0);
    fault = (struct fault){0};
    weft_context_release(demanding);
    weft_context_release(automatic);
}

static void opencl_objects_do_not_pile_up(void **state) {
    (void)state;
    objects = 0;
    weft_context *context = open_context((weft_context_options){.device = WEFT_DEVICE_OPENCL, .cache_dir = ""});
    weft_tensor *x = weft_tensor_create(context, WEFT_F32, WEFT_DIMS(SIDE, SIDE), all_ones());
    long early = 0;
    for (int i = 0; i < 10000; i++) {
        weft_scope scope = weft_scope_begin(context);
        assert_ok(weft_eval(1, (weft_tensor *[]){weft_matmul(x, x)}));
        weft_scope_end(scope);
        early = i == 10 ? objects : early;
    }
    assert_int_equal(objects, early);
    weft_context_release(context);
    assert_int_equal(objects, 0);
}

static uint64_t compiles_under(const char *driver, const char *folder) {
    weft_context *context = open_context((weft_context_options){.device = WEFT_DEVICE_OPENCL, .cache_dir = folder});
    strcpy(context->device->entry.info.driver, driver);
    assert_ok(compute(context, NULL, all_ones()));
    uint64_t compiles = weft_context_stats(context).compiles;
    weft_context_release(context);
    return compiles;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void a_new_driver_builds_again(void **state) {
    (void)state;
    char folder[] = "cache-XXXXXX";
    assert_non_null(mkdtemp(folder));
    uint64_t first = compiles_under("1", folder), again = compiles_under("1", folder);
    uint64_t updated = compiles_under("2", folder);
    nftw(folder, remove_entry, 2, FTW_DEPTH);
    assert_true(first == 1 && again == 0 && updated == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_one_call_may_fail), cmocka_unit_test(a_device_with_its_own_memory_may_be_lost_at_any_call),
        cmocka_unit_test(a_failed_build_falls_back_unless_opencl_was_demanded),
        cmocka_unit_test(opencl_objects_do_not_pile_up), cmocka_unit_test(a_new_driver_builds_again)};
    return cmocka_run_group_tests(tests, install, NULL);
}

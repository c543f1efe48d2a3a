#include "fusion/emit/address.h"
#include "base/numbers.h"
#include "fusion/emit/launch.h"
#include <string.h>

extern const char wf_cl_lanes[];

enum { MOST_SHUFFLED_STRIDE = 4 };

wf_address wf_address_of(wf_writer *writer, int64_t binding, wf_ref index) {
    wf_ir *ir = &writer->ir;
    wf_address address = {(int)binding, writer->kernel->bindings.at[binding].dtype, wf_width_of(writer, index), index};
    if (address.width == 1)
        return address;
    wf_sum sum = wf_sum_of(ir, index), spread = wf_sum_of(ir, 0);
    for (int i = 0; i < sum.count; i++)
        if (wf_width_of(writer, (wf_ref)sum.terms[i].index) > 1)
            spread.terms[spread.count++] = sum.terms[i];
    wf_ref moving = wf_index_of(ir, &spread);
    address.first = wf_add_scaled(ir, index, -1, moving);
    if (spread.count == 1 && spread.terms[0].index == writer->lane)
        address.stride = spread.terms[0].factor;
    else
        address.spread = moving;
    return address;
}

bool wf_is_shuffled(const wf_writer *writer, const wf_address *address) {
    int64_t most = writer->emission->target->schedule == WEFT_SCHEDULE_SIMD ? MOST_SHUFFLED_STRIDE : 1;
    return address->stride && wf_abs(address->stride) <= most;
}

bool wf_is_aligned(const wf_writer *writer, const wf_address *address) {
    enum { BUFFER_ALIGNMENT = 16 };
    wf_sum sum = wf_sum_of(&writer->ir, address->first);
    bool aligned = address->stride == 1 && sum.constant % address->width == 0;
    for (int i = 0; i < sum.count; i++)
        aligned &= sum.terms[i].factor % address->width == 0;
    return aligned && writer->emission->target->schedule == WEFT_SCHEDULE_GPU &&
           weft_dtype_size(address->dtype) * (size_t)address->width <= BUFFER_ALIGNMENT;
}

const char *wf_slow_path(wf_writer *writer, const wf_address *address, const char *verb) {
    const char *type = wf_type_name(address->dtype, 1);
    if (!strstr(wf_text_string(&writer->helpers), WF_TEXT(writer, "_load_%s(", type)))
        wf_text_add(
            &writer->helpers, "%s",
            wf_fill(writer->arena, wf_cl_lanes, "TYPE", type, "WIDTH", WF_TEXT(writer, "%d", writer->width), NULL));
    return WF_TEXT(writer, "$NAME_%s_%s", verb, type);
}

/* The decoders behind weft/io.h. Each is given bytes that wf_identify_format found to be of its format. */
#ifndef WF_DECODE_H
#define WF_DECODE_H

#include "weft/io.h"

weft_status wf_npy_decode(const uint8_t *bytes, size_t size, weft_array *out);

/* Fills an empty list, which the caller frees also after a failure. */
weft_status wf_safetensors_decode(const uint8_t *bytes, size_t size, weft_array_list *list);

static inline uint64_t wf_little_endian(const uint8_t *bytes, size_t count) {
    uint64_t value = 0;
    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

#endif

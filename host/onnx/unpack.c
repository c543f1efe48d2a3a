/* Unpacks protobuf messages, once their framing has been checked, and names files of other formats. */
#include "io/format.h"
#include "onnx/decode.h"

/* protobuf-c recurses once per level without a limit, and copies all that it has so far for each repeat of a field
 * that should occur once. A subgraph takes three levels. */
enum { DEEPEST_NESTING = 100, MOST_SINGLE_MESSAGES = 16 };

typedef struct span {
    const uint8_t *at, *end;
} span;

typedef enum framing { SOUND, MALFORMED, TOO_DEEP } framing;

static bool take_varint(span *bytes, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        *value |= (uint64_t)(*bytes->at & 0x7f) << shift;
        if (*bytes->at++ < 0x80)
            return true;
    }
    return false;
}

static bool take_field(span *bytes, uint64_t *tag, span *payload) {
    uint64_t length = 0, ignored;
    if (!take_varint(bytes, tag) || *tag >> 3 == 0 || *tag > UINT32_MAX)
        return false;
    bool sound = true;
    switch (*tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT: sound = take_varint(bytes, &ignored); break;
    case PROTOBUF_C_WIRE_TYPE_64BIT: length = 8; break;
    case PROTOBUF_C_WIRE_TYPE_32BIT: length = 4; break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: sound = take_varint(bytes, &length); break;
    default: return false;
    }
    if (!sound || length > (uint64_t)(bytes->end - bytes->at))
        return false;
    *payload = (span){bytes->at, bytes->at + length};
    bytes->at = payload->end;
    return true;
}

static framing check_framing(const ProtobufCMessageDescriptor *type, span bytes) {
    struct level {
        const ProtobufCMessageDescriptor *type;
        span rest;
        int single_messages;
    } stack[DEEPEST_NESTING] = {{type, bytes}};
    for (int depth = 0; depth >= 0;) {
        struct level *level = &stack[depth];
        if (level->rest.at == level->rest.end) {
            depth--;
            continue;
        }
        uint64_t tag;
        span payload;
        if (!take_field(&level->rest, &tag, &payload))
            return MALFORMED;
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(level->type, tag >> 3);
        if (!field || field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        if (field->label != PROTOBUF_C_LABEL_REPEATED && ++level->single_messages > MOST_SINGLE_MESSAGES)
            return MALFORMED;
        if (++depth == DEEPEST_NESTING)
            return TOO_DEEP;
        stack[depth] = (struct level){field->descriptor, payload};
    }
    return SOUND;
}

static const char *likely_format(const void *bytes, size_t size) {
    const char *description = wf_identify_format(bytes, size).description;
    return description ? description : "cut short, damaged or of another format";
}

static void *allocate(void *arena, size_t size) {
    return wf_arena_allocate(arena, size, 1);
}

static void keep(void *arena, void *memory) {
    (void)arena;
    (void)memory;
}

/* NULL if the bytes are no such message. */
static void *unpack(wf_arena *arena, const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size) {
    if (size > INT32_MAX)
        WF_ONNX_REFUSE(arena, WEFT_UNSUPPORTED, "a protobuf file holds under 2 GiB, but this has %zu bytes", size);
    framing found = size ? check_framing(type, (span){bytes, bytes + size}) : MALFORMED;
    if (found == TOO_DEEP)
        WF_ONNX_REFUSE(arena, WEFT_UNSUPPORTED, "the file's messages nest more than %d deep", DEEPEST_NESTING);
    ProtobufCAllocator allocator = {allocate, keep, arena};
    return found == SOUND ? protobuf_c_message_unpack(type, &allocator, size, bytes) : NULL;
}

WfPb__Model *wf_onnx_unpack_model(wf_arena *arena, const void *bytes, size_t size) {
    WfPb__Model *model = unpack(arena, &wf_pb__model__descriptor, bytes, size);
    if (!model || !model->graph)
        WF_ONNX_REFUSE(arena, WEFT_INVALID, "not an ONNX model: it is %s",
                       model ? "a protobuf message without a graph" : likely_format(bytes, size));
    return model;
}

WfPb__Tensor *wf_onnx_unpack_tensor(wf_arena *arena, const void *bytes, size_t size) {
    WfPb__Tensor *tensor = unpack(arena, &wf_pb__tensor__descriptor, bytes, size);
    if (!tensor || !tensor->has_element_type)
        WF_ONNX_REFUSE(arena, WEFT_INVALID, "not an ONNX tensor: it is %s",
                       tensor ? "a protobuf message without an element type" : likely_format(bytes, size));
    return tensor;
}

#include "base/text.h"
#include "base/memory.h"
#include <stdio.h>
#include <string.h>

static void reserve(wf_text *text, size_t more) {
    if (text->length + more < text->capacity)
        return;
    text->capacity = 2 * text->length + more + 1;
    char *grown = WF_NEW(text->arena, char, text->capacity);
    text->chars = text->length ? memcpy(grown, text->chars, text->length) : grown;
}

void wf_text_append(wf_text *text, const char *chars, size_t length) {
    reserve(text, length);
    memcpy(text->chars + text->length, chars, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

static void add_formatted(wf_text *text, const char *format, va_list arguments) {
    char start[512];
    va_list again;
    va_copy(again, arguments);
    int written = vsnprintf(start, sizeof start, format, arguments);
    size_t length = written > 0 ? (size_t)written : 0;
    if (length < sizeof start) {
        wf_text_append(text, start, length);
    } else {
        reserve(text, length);
        (void)vsnprintf(text->chars + text->length, length + 1, format, again);
        text->length += length;
    }
    va_end(again);
}

void wf_text_add(wf_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

const char *wf_format(wf_arena *arena, const char *format, ...) {
    wf_text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    add_formatted(&text, format, arguments);
    va_end(arguments);
    return text.chars;
}

weft_status wf_text_export(wf_text *text, void (*write)(void *user), void *user, char **result) {
    weft_status status = wf_arena_try(text->arena, write, user);
    *result = status == WEFT_OK ? wf_copy_string(wf_text_string(text)) : NULL;
    wf_arena_free(text->arena);
    return status == WEFT_OK && !*result ? WEFT_OUT_OF_MEMORY : status;
}

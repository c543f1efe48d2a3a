/* Whole files. A failure is WEFT_IO_FAILED, and names the path and the cause. */
#ifndef WF_FILE_H
#define WF_FILE_H

#include "weft/core.h"

typedef struct wf_bytes {
    const void *data;
    size_t size;
} wf_bytes;

/* Reads a file or a pipe to its end. Free *data with weft_free. */
weft_status wf_read_file(const char *path, void **data, size_t *size);

/* Replaces the file with the parts, joined. Readers see the old file or the whole new one, also after a failure. */
weft_status wf_write_file(const char *path, size_t count, const wf_bytes *parts);

/* Makes the folder and its missing parents. */
weft_status wf_make_folder(const char *path);

#endif

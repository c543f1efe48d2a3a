#include "base/file.h"
#include "base/error.h"
#include "base/memory.h"
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_READ_BYTES = 1 << 16 };

static weft_status failed_to(const char *action, const char *path) {
    return wf_fail(WEFT_IO_FAILED, "cannot %s %s: %s", action, path, strerror(errno));
}

static weft_status read_stream(FILE *file, const char *path, void **data, size_t *size) {
    struct stat info;
    bool sized = fstat(fileno(file), &info) == 0 && S_ISREG(info.st_mode);
    for (size_t capacity = sized ? (size_t)info.st_size + 1 : FIRST_READ_BYTES;; capacity *= 2) {
        char *grown = wf_reallocate(*data, capacity, 1);
        if (!grown)
            return WEFT_OUT_OF_MEMORY;
        *data = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        if (*size < capacity)
            return ferror(file) ? failed_to("read", path) : WEFT_OK;
    }
}

weft_status wf_read_file(const char *path, void **data, size_t *size) {
    *data = NULL;
    *size = 0;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return failed_to("read", path);
    weft_status status = read_stream(file, path, data, size);
    (void)fclose(file);
    if (status != WEFT_OK) {
        weft_free(*data);
        *data = NULL;
    }
    return status;
}

/* A new file beside `path`, whose name goes to `name`. */
static FILE *create_temporary(const char *path, char name[PATH_MAX]) {
    static atomic_uint serial;
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash + 1 - path) : 0;
    FILE *file;
    do {
        if (snprintf(name, PATH_MAX, "%.*s.weft-%ld-%u.tmp", folder_length, path, (long)getpid(),
                     atomic_fetch_add(&serial, 1)) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return NULL;
        }
        file = fopen(name, "wbxe");
    } while (!file && errno == EEXIST);
    return file;
}

weft_status wf_write_file(const char *path, size_t count, const wf_bytes *parts) {
    char temporary[PATH_MAX];
    FILE *file = create_temporary(path, temporary);
    if (!file)
        return failed_to("write", path);
    bool written = true;
    for (size_t i = 0; i < count && written; i++)
        written = !parts[i].size || fwrite(parts[i].data, parts[i].size, 1, file) == 1;
    if (fclose(file) == 0 && written && rename(temporary, path) == 0)
        return WEFT_OK;
    weft_status status = failed_to("write", path);
    (void)remove(temporary);
    return status;
}

weft_status wf_make_folder(const char *path) {
    char *prefix = wf_copy_string(path);
    if (!prefix)
        return WEFT_OUT_OF_MEMORY;
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(prefix, 0777); /* A failure that matters shows at the last level. */
        *slash = '/';
    }
    weft_free(prefix);
    struct stat info;
    if (mkdir(path, 0777) == 0 || (errno == EEXIST && stat(path, &info) == 0 && S_ISDIR(info.st_mode)))
        return WEFT_OK;
    return failed_to("make the folder", path);
}

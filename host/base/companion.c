#include "base/companion.h"
#include "base/error.h"
#include "base/memory.h"
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static weft_status cannot_read(const char *name) {
    return wf_fail(WEFT_IO_FAILED, "cannot read %s: %s", name, strerror(errno));
}

/* The length of a path's folder, with its last slash. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static bool resolve_beside(const char *owner, const char *name, char resolved[PATH_MAX]) {
    char joined[PATH_MAX];
    errno = ENAMETOOLONG;
    return snprintf(joined, sizeof joined, "%.*s%s", folder_length(owner), owner, name) < PATH_MAX &&
           realpath(joined, resolved);
}

static bool is_under(const char *path, const char *folder, size_t length) {
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

static bool is_confined(const char *owner, const char *path) {
    char resolved[PATH_MAX];
    return (resolve_beside(owner, ".", resolved) && is_under(path, resolved, strlen(resolved))) ||
           (realpath(owner, resolved) && is_under(path, resolved, (size_t)folder_length(resolved) - 1));
}

static weft_status read_range(const char *path, uint64_t offset, size_t size, void *data) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return cannot_read(path);
    bool read = fseeko(file, (off_t)offset, SEEK_SET) == 0 && fread(data, 1, size, file) == size;
    weft_status status = read ? WEFT_OK : cannot_read(path);
    (void)fclose(file);
    return status;
}

weft_status wf_read_companion(const char *owner, const char *name, uint64_t offset, size_t size, void **data) {
    *data = NULL;
    char path[PATH_MAX];
    struct stat facts;
    if (name[0] != '/' && (!resolve_beside(owner, name, path) || stat(path, &facts) != 0))
        return cannot_read(name);
    if (name[0] == '/' || !is_confined(owner, path))
        return wf_fail(WEFT_INVALID, "%s lies outside the folder of %s", name, owner);
    if (!S_ISREG(facts.st_mode))
        return wf_fail(WEFT_INVALID, "%s is not a regular file", name);
    if (offset > (uint64_t)facts.st_size || size > (uint64_t)facts.st_size - offset)
        return wf_fail(WEFT_INVALID, "%s holds %" PRId64 " bytes, too few for %zu at offset %" PRIu64, name,
                       (int64_t)facts.st_size, size, offset);
    void *bytes = wf_allocate(size + 1, 1);
    weft_status status = bytes ? read_range(path, offset, size, bytes) : WEFT_OUT_OF_MEMORY;
    if (status == WEFT_OK)
        *data = bytes;
    else
        weft_free(bytes);
    return status;
}

/* The command's JSON output. */
#ifndef WF_CLI_JSON_H
#define WF_CLI_JSON_H

#include "base/error.h"
#include <cJSON.h>
#include <stdio.h>

/* Prints the value on one line, and deletes it. */
static inline weft_status wf_print_json(cJSON *value) {
    char *text = cJSON_PrintUnformatted(value);
    cJSON_Delete(value);
    if (!text)
        return wf_out_of_memory();
    puts(text);
    cJSON_free(text);
    return WEFT_OK;
}

#endif

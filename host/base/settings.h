/* Environment variables. */
#ifndef WF_SETTINGS_H
#define WF_SETTINGS_H

#include <stdint.h>

/* The variable's value, or `fallback` if it is unset or no decimal integer. */
int64_t wf_environment_integer(const char *name, int64_t fallback);

#endif

/* Pictures as a model's inputs and outputs. The conversions are tensor programs, run on `context` in the caller's
 * scope. */
#ifndef WF_CLI_PICTURE_H
#define WF_CLI_PICTURE_H

#include "cli/options.h"
#include "weft/program.h"

/* A PNG or JPEG file as a tensor of the port's dtype, channels, layout and size. */
weft_tensor *wf_picture_input(weft_context *context, const void *bytes, size_t size, const weft_port *port,
                              const wf_picture_options *options);

/* Whether the array has the two axes that a picture needs. */
bool wf_is_picture(const weft_array *array);

/* `white` may be 0: 1 for floats and bool, 65535 for u16 and 255 for other integers. */
weft_status wf_save_png(weft_context *context, const char *path, const weft_array *array, double white, bool bgr);

/* A PNG or JPEG file's EXIF orientation, from 1 (upright, the default) to 8. */
int wf_picture_orientation(const uint8_t *bytes, size_t size);

/* Some versions of the decoder would make up the rest. */
bool wf_jpeg_is_cut_short(const uint8_t *bytes, size_t size);

#endif

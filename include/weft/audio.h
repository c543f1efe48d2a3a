/* The constants of audio front ends, computed in f64 and rounded once.
 * Ownership, errors and threads: see tensor.h. */
#ifndef WEFT_AUDIO_H
#define WEFT_AUDIO_H

#include "weft/core.h"

/* Hamming's coefficient is 25/46, as in ONNX. */
typedef enum weft_taper { WEFT_HANN = 0, WEFT_HAMMING, WEFT_BLACKMAN } weft_taper;

/* A periodic window is the symmetric one of size + 1, without its last element. */
WEFT_API weft_tensor *weft_window_function(weft_context *context, weft_dtype dtype, weft_taper taper, int64_t size,
                                           bool periodic);

/* Triangular filters of height 1 between two frequencies, as [fft_size / 2 + 1, bands]. Their corners are rounded down
 * to whole bins, as ONNX's MelWeightMatrix places them. */
WEFT_API weft_tensor *weft_mel_matrix(weft_context *context, weft_dtype dtype, int64_t bands, int64_t fft_size,
                                      double sample_rate, double low_hertz, double high_hertz);

#endif

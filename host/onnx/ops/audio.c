/* Window functions and the mel matrix. */
#include "onnx/op.h"

static weft_dtype output_dtype(wf_onnx_call *call) {
    return wf_onnx_dtype_attribute(call, "output_datatype", WEFT_F32);
}

static weft_tensor *window(wf_onnx_call *call, weft_taper taper) {
    return weft_window_function(call->context, output_dtype(call), taper, wf_onnx_read_int(call, 0),
                                wf_onnx_int(call, "periodic", 1));
}

static weft_tensor *hann(wf_onnx_call *call) {
    return window(call, WEFT_HANN);
}

static weft_tensor *hamming(wf_onnx_call *call) {
    return window(call, WEFT_HAMMING);
}

static weft_tensor *blackman(wf_onnx_call *call) {
    return window(call, WEFT_BLACKMAN);
}

static weft_tensor *mel_matrix(wf_onnx_call *call) {
    return weft_mel_matrix(call->context, output_dtype(call), wf_onnx_read_int(call, 0), wf_onnx_read_int(call, 1),
                           (double)wf_onnx_read_int(call, 2), wf_onnx_read_real(call, 3), wf_onnx_read_real(call, 4));
}

/* clang-format off */
const wf_onnx_op wf_onnx_audio_ops[] = {
    {"BlackmanWindow", blackman},
    {"HammingWindow", hamming},
    {"HannWindow", hann},
    {"MelWeightMatrix", mel_matrix},
    {0},
};

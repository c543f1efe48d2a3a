"""An application's own work: the functions of applications.c, and the same in OpenCV.

OpenCV keeps its default threads, stays in the narrowest types that it can, and reuses every array, as Weft does.
"""

import dataclasses
from collections.abc import Callable

import cffi
import numpy as np

import peers
import weftlib
from rounds import Runner


@dataclasses.dataclass
class Application:
    title: str
    function: str  # of applications.c
    inputs: Callable
    in_opencv: Callable  # from cv2 and the inputs to a function that does the work
    tolerance: float  # the largest difference between the two


def _picture(shape, dtype):
    """Smooth shading with a sensor's noise."""
    rows, columns = (np.sin(np.linspace(0, 7, extent, dtype=np.float32)) for extent in shape[:2])
    shading = (0.5 + 0.45 * np.outer(rows, columns)).reshape(*shape[:2], *[1] * (len(shape) - 2))
    top = np.iinfo(dtype).max
    return (shading * (0.9 * top)).astype(dtype) + np.random.default_rng(0).integers(0, top // 10, shape, dtype)


def _frame_inputs():
    mask = np.clip(_picture((144, 256), np.uint8) / np.float32(64) - 1.5, 0, 1)
    return [_picture((1080, 1920, 4), np.uint8), mask, ~_picture((720, 1280, 4), np.uint8)]


def _frame(cv2, frame, mask, background):
    size = background.shape[1::-1]
    resized, out = np.empty_like(background), np.empty_like(background)
    weight, rest = (np.empty(background.shape[:2], np.float32) for _ in range(2))

    def run():
        cv2.resize(frame, size, resized)
        cv2.resize(mask, size, weight)
        np.subtract(1, weight, out=rest)
        return cv2.blendLinear(resized, background, weight, rest, out)

    return run


def _photo_inputs():
    gains = np.float32([1.1, 1, 0.9])
    matrix = np.float32([[1.3, -0.1, 0], [-0.2, 1.2, -0.3], [-0.1, -0.1, 1.3]])
    light = np.linspace(0, 1, 1 << 16)
    curve = np.rint(255 * (1.25 * light / (light + 0.25)) ** 0.9).astype(np.uint8)
    return [_picture((4000, 6000, 3), np.uint16), gains, matrix, curve]


def _photo(cv2, raw, gains, matrix, curve):
    linear, toned, out = np.empty_like(raw), np.empty(raw.shape, np.uint8), np.empty(raw.shape, np.uint8)

    def run():
        cv2.transform(raw, matrix.T * gains, linear)
        cv2.LUT(linear, curve, toned)
        return cv2.GaussianBlur(toned, (5, 5), 0, out, borderType=cv2.BORDER_REPLICATE)

    return run


def _levels_inputs():
    return [_picture((4000, 6000), np.uint8)]


def _levels(cv2, grey):
    return lambda: cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()


def _heat_inputs():
    return [np.random.default_rng(0).random((2048, 2048))]


def _heat(cv2, plate):
    stencil, out = 0.2 * np.float64([[0, 1, 0], [1, 1, 1], [0, 1, 0]]), np.empty_like(plate)
    return lambda: cv2.filter2D(plate, -1, stencil, out, borderType=cv2.BORDER_CONSTANT)


# OpenCV rounds pixels after each step, so they may differ by a level.
ALL = {
    "frame": Application("1080p BGRA: resize, mask, composite", "composite_frame", _frame_inputs, _frame, 1),
    "photo": Application("24 MP: white balance, matrix, curve, blur", "develop_photo", _photo_inputs, _photo, 1),
    "histogram": Application("24 MP: histogram", "count_levels", _levels_inputs, _levels, 0),
    "stencil": Application("2048x2048 f64: five-point stencil", "diffuse_heat", _heat_inputs, _heat, 1e-15),
}


def program(context, application, inputs):
    ffi = cffi.FFI()
    ffi.cdef(f"void {application.function}(void);")
    library = ffi.dlopen(str(weftlib.BUILD / "tests" / "libapplications.so"))
    address = int(ffi.cast("uintptr_t", getattr(library, application.function)))
    result = context.native_program(weftlib.ffi.cast("weft_build_function *", address), inputs)
    result.library = library
    return result


def weft(application, **options):
    context, inputs = weftlib.Context(**options), application.inputs()
    return peers.weft_runner(context, [(program(context, application, inputs), inputs)])


def opencv(application):
    import cv2

    run = application.in_opencv(cv2, *application.inputs())
    return Runner(run, lambda: [run()])


def difference(a, b):
    return float(np.max(np.maximum(a, b) - np.minimum(a, b)))

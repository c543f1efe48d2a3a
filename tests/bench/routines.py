"""Times the ops of docs/routines.md beside NumPy, SciPy and ONNX Runtime, and prints a Markdown table."""

import statistics
import time

import numpy as np
import onnxruntime
import scipy.fft
import scipy.linalg

from test_recurrent import layer
from weftlib import Context, w

random = np.random.default_rng(0)


def sample(*shape):
    return random.standard_normal(shape, np.float32)


def milliseconds(run):
    """The median after a pause, in which the previous runtime's threads stop spinning."""
    run()
    time.sleep(0.2)
    times, end = [], time.perf_counter() + 0.2
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def op(function, peer, *inputs):
    return lambda ctx: ctx.program(function, inputs), inputs, lambda: peer(*inputs)


def fft(shape, axes):
    def peer(x):
        return scipy.fft.fftn(x.view(np.complex64)[..., 0], axes=axes, workers=-1)

    return op(lambda x: w.fft(x, axes), peer, sample(*shape, 2))


def top(k):
    return op(lambda x: w.top_k(x, k, 0, "descending"), lambda x: np.argpartition(x, -k), sample(2**20))


def lstm(steps, batch, units):
    proto, inputs = layer("LSTM", steps, batch, units)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    return lambda ctx: ctx.onnx(proto), inputs, lambda: session.run(None, inputs)


def cases():
    root, places = sample(1024, 1024), random.integers(0, 2**20, 2**20)
    definite = root @ root.T / 1024 + np.eye(1024, dtype=np.float32)
    yield "cumsum of 2^22", "NumPy", op(lambda x: w.cumsum(x, 0), np.cumsum, sample(2**22))
    sort = op(lambda x: w.argsort(x, 0, "ascending"), lambda x: np.argsort(x, kind="stable"), sample(2**20))
    yield "stable argsort of 2^20", "NumPy", sort
    for k in (10, 300):
        yield f"top {k} of 2^20", "NumPy, unsorted", top(k)
    put = op(lambda x, i: w.put(x, i, x, 0, "add"), lambda x, i: np.add.at(x.copy(), i, x), sample(2**20), places)
    yield "2^20 scattered additions", "NumPy", put
    for shape, axes in [((1024, 1024), [1]), ((256, 4096), [1]), ((64, 1009), [1]), ((1, 2**20), [1])]:
        yield f"{shape[0]} FFT of {shape[1]}", "SciPy", fft(shape, axes)
    yield "FFT of 512x512", "SciPy", fft((512, 512), [0, 1])
    yield "Cholesky of 1024", "SciPy", op(w.cholesky, scipy.linalg.cholesky, definite)
    for steps, batch, units in [(500, 1, 128), (100, 1, 512), (100, 32, 256)]:
        yield f"LSTM of {units} units, {steps} steps, batch {batch}", "ONNX Runtime", lstm(steps, batch, units)


def main():
    contexts = [Context(device="opencl"), Context(device="cpu")]
    print("| work, f32 | OpenCL, ms | fallback, ms | peer, ms | peer |\n| --- | ---: | ---: | ---: | --- |")
    for name, peer_name, (load, inputs, peer) in cases():
        times = [milliseconds(load(ctx).bind(inputs)) for ctx in contexts] + [milliseconds(peer)]
        print(f"| {name} |", *(f"{each:.2f} |" for each in times), f"{peer_name} |")


if __name__ == "__main__":
    main()

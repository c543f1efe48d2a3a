"""Times Weft beside its peers, and prints Markdown tables.

  models [NAME...]   the model suite against ONNX Runtime
  chain              twelve elementwise ops over 16M floats
  rows               softmax and layer norm over 4096x4096, spelled out in primitives
  gemm [SIZE...]     square f32 matrix products, by default at 1024
  googlenet          the matrix products of GoogLeNet

With none of these, it runs them all. A peer that is not installed, or that fails, is noted under its table.
"""

import argparse
import os
import re
import statistics
import sys
from functools import partial
from pathlib import Path

import modelsuite
import peers
import rawcl
import tasks
import weftlib
from rounds import compare
from tasks import Task

WEFT, FALLBACK, ONNX_RUNTIME = "Weft", "Weft, fallback", "ONNX Runtime"
PEERS = {
    "weft": (WEFT, partial(peers.weft, device="opencl")),
    "fallback": (FALLBACK, partial(peers.weft, device="cpu")),
    "unfused": ("Weft, unfused", partial(peers.weft, device="opencl", unfused=True)),
    "weft-clblast": ("Weft, --gemm clblast", partial(peers.weft, device="opencl", gemm="clblast")),
    "onnxruntime": (ONNX_RUNTIME, peers.onnxruntime),
    "openvino": ("OpenVINO, f32", peers.openvino),
    "opencv": ("OpenCV DNN, OpenCL", peers.opencv),
    "tinygrad": ("tinygrad, OpenCL", peers.tinygrad),
    "loop": ("native a + b", peers.add_loop),
    "numexpr": ("numexpr", peers.numexpr),
    "xla": ("XLA", peers.xla),
    "numpy": ("NumPy's BLAS", peers.numpy_blas),
    "pytorch": ("PyTorch", peers.pytorch),
    "cuda": ("PyTorch, CUDA", partial(peers.pytorch, device="cuda")),
    "clblast": ("CLBlast", rawcl.clblast),
    "copy": ("copy within the device", rawcl.device_copy),
}


def chosen(options, on_cpu, on_gpu):
    names = options.only or ["weft", *(on_gpu if options.gpu else ["fallback", *on_cpu]), *options.also]
    return dict(PEERS[name] for name in names)


def cell(value):
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < value < 1e-3 else f"{value:.0f}" if value >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)


def print_row(values):
    print("|", " | ".join(map(cell, values)), "|", flush=True)


def print_heading(title, columns):
    print(f"\n### {title}\n")
    print_row(columns)
    print_row(["---", *["---:"] * (len(columns) - 1)])


def ratio(a, b):
    return a / b if a and b else None


def error_of(result, expected):
    return modelsuite.relative_error(result.outputs, expected) if result.outputs and expected else None


class Report:
    """Counts Weft's failures, for the exit status."""

    def __init__(self, options):
        self.options, self.notes, self.weft_failures = options, [], 0

    def measure(self, contestants, task):
        results = compare(contestants, task, self.options)
        for name, result in results.items():
            if result.failure:
                self.notes.append(f"{name}{' on ' + task if isinstance(task, str) else ''}: {result.failure}")
                self.weft_failures += name.startswith(WEFT)
        return results

    def print_notes(self):
        print("".join(f"\n- {note}" for note in self.notes), flush=True)
        self.notes.clear()

    def table(self, title, task, contestants, unit, amount):
        """`amount` is the bytes or operations of one run."""
        results, expected = self.measure(contestants, task), task.expected()
        on_device = ["device ms", f"device {unit}"] * self.options.gpu
        print_heading(title, ["", "ms", "time / Weft's", unit, *on_device, "error", "kernels", "cpu_groups"])
        for name, result in results.items():
            speed = [result.ms, ratio(result.ms, results.get(WEFT, result).ms), ratio(amount / 1e6, result.ms)]
            speed += [result.device_ms, ratio(amount / 1e6, result.device_ms)] * self.options.gpu
            print_row([name, *speed, error_of(result, expected), *map(result.counts.get, ["kernels", "cpu_groups"])])
        self.print_notes()

    def chain(self):
        count = 1 << 24
        contestants = chosen(self.options, ["loop", "xla", "numexpr", "tinygrad"], ["copy", "cuda"])
        self.table("12 ops over 16M floats", Task(tasks.chain, [[(count,)] * 2]), contestants, "GB/s", 12 * count)

    def rows(self):
        n, contestants = 4096, chosen(self.options, ["xla", "pytorch"], ["copy", "cuda"])
        self.table("Softmax, 4096x4096", Task(tasks.softmax, [[(n, n)]]), contestants, "GB/s", 8 * n * n)
        self.table("Layer norm, 4096x4096", Task(tasks.layer_norm, [[(n, n), n, n]]), contestants, "GB/s", 8 * n * n)

    def _multipliers(self):
        return chosen(self.options, ["clblast", "numpy", "pytorch", "xla"], ["clblast", "cuda"])

    def gemm(self, *sizes):
        for n in map(int, sizes or [1024]):
            operands, contestants = [(n, n), (n, n)], self._multipliers()
            self.table(f"Matrix product, {n}^3", Task(tasks.product, [operands]), contestants, "GFLOP/s", 2 * n**3)
            own = {name: peer for name, peer in contestants.items() if name == WEFT}
            layer = Task(tasks.dense_layer, [[*operands, n]])
            self.table(f"Matrix product, {n}^3, with bias and tanh", layer, own, "GFLOP/s", 2 * n**3)

    def googlenet(self):
        task = tasks.googlenet()
        operations = sum(2 * m * k * n for (m, k), (_, n) in task.shapes)
        self.table(f"GoogLeNet's {len(task.shapes)} matrix products", task, self._multipliers(), "GFLOP/s", operations)

    def _model_results(self, name, contestants):
        try:
            modelsuite.model_path(name)
            expected = modelsuite.onnxruntime_session(name).run(None, modelsuite.inputs(name))
        except Exception as error:  # The other models are still worth their time.
            self.notes.append(f"{name}: {error}")
            return None, None
        in_torch = name in modelsuite.TORCH_MODELS
        able = {peer: make for peer, make in contestants.items() if in_torch or not peer.startswith("PyTorch")}
        return self.measure(able, name), expected

    def models(self, *names):
        contestants = chosen(self.options, ["onnxruntime"], ["onnxruntime", "cuda"])
        counts = ["kernels", "cpu_groups", "allocations", "compiles"]
        on_device, relative = ["device ms"] * self.options.gpu, {peer: [] for peer in contestants}
        print_heading("Models", ["model", "runtime", "ms", "time / ONNX Runtime's", *on_device, "error", *counts])
        for name in names or modelsuite.NAMES:
            results, expected = self._model_results(name, contestants)
            for peer, result in (results or {}).items():
                slowness = ratio(result.ms, results[ONNX_RUNTIME].ms if ONNX_RUNTIME in results else None)
                relative[peer] += [slowness] if slowness else []
                speed = [result.ms, slowness, *[result.device_ms] * self.options.gpu]
                print_row([name, peer, *speed, error_of(result, expected), *map(result.counts.get, counts)])
        for peer, ratios in relative.items():
            if len(ratios) > 1 and peer != ONNX_RUNTIME:
                blanks = [None] * (len(on_device) + 1 + len(counts))
                print_row([f"geometric mean of {len(ratios)}", peer, None, statistics.geometric_mean(ratios), *blanks])
        self.print_notes()


BENCHMARKS = ["models", "chain", "rows", "gemm", "googlenet"]


def print_hardware(options):
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or os.uname().machine
    device = weftlib.Context(device="opencl").device if weftlib.has_opencl() else "none"
    print(f"Processor: {processor}, {len(os.sched_getaffinity(0))} cores. OpenCL device: {device}.")
    print(f"Times are medians of warm runs in {options.rounds} alternating rounds; counts are of one warm run.")
    print("Error is the largest difference from NumPy in f64, or from ONNX Runtime, over the largest value.", flush=True)


def parse_options():
    def peer_list(text):
        if unknown := set(text.split(",")) - set(PEERS):
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(unknown)}")
        return text.split(",")

    parser = argparse.ArgumentParser("ci/bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WHAT")
    parser.add_argument("--also", type=peer_list, default=[], metavar="PEERS", help=f"more of {','.join(PEERS)}")
    parser.add_argument("--only", type=peer_list, metavar="PEERS", help="these instead of the usual ones")
    parser.add_argument("--gpu", action="store_true", help="compare with the peers on a GPU, and show device time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="of timed runs, per peer and round")
    parser.add_argument("--patience", type=float, default=600, help="seconds before a peer is given up")
    options = parser.parse_intermixed_args()
    options.requests = []
    for word in options.words or BENCHMARKS:
        last = options.requests[-1] if options.requests else [None]
        if word in BENCHMARKS:
            options.requests.append([word])
        elif (last[0] == "models" and word in modelsuite.INPUTS) or (last[0] == "gemm" and word.isdigit()):
            last.append(word)
        else:
            parser.error(f"'{word}' is not a benchmark, a size, or a model ({', '.join(modelsuite.INPUTS)})")
    return options


def main():
    options = parse_options()
    for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would hold OpenBLAS below its best.
        os.environ.pop(setting, None)
    print_hardware(options)
    report = Report(options)
    for name, *arguments in options.requests:
        try:
            getattr(report, name)(*arguments)
        except modelsuite.Unavailable as error:
            print(f"\n{name} is skipped: {error}")
    return report.weft_failures > 0


if __name__ == "__main__":
    sys.exit(main())

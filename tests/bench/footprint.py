"""What a model costs besides its warm runs: the time to its first result, and memory."""

import concurrent.futures
import multiprocessing
import os
import tempfile
import time

import modelsuite
import weftlib


def _weft(path, inputs):
    return lambda: weftlib.Context().onnx(path).run(inputs)


def _onnxruntime(path, inputs):
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    return lambda: onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"]).run(None, inputs)


def _tinygrad(path, inputs):
    os.environ["DEV"] = "CL"
    from tinygrad import Tensor
    from tinygrad.nn.onnx import OnnxRunner

    return lambda: [y.numpy() for y in OnnxRunner(path)({name: Tensor(x) for name, x in inputs.items()}).values()]


STARTERS = {"weft": _weft, "onnxruntime": _onnxruntime, "tinygrad": _tinygrad}


def _time_start(peer, name, caches):
    os.dup2(2, 1)  # Standard output is for the tables.
    if caches:
        os.environ.update(XDG_CACHE_HOME=caches, POCL_CACHE_DIR=f"{caches}/pocl", CUDA_CACHE_PATH=f"{caches}/cuda")
        os.environ.pop("CACHEDB", None)
    start_up = STARTERS[peer](modelsuite.model_path(name), modelsuite.inputs(name))
    start = time.perf_counter()
    start_up()
    return 1e3 * (time.perf_counter() - start)


def first_result_ms(peer, name, caches=None):
    """In a new process that has imported the library, from opening the model's file to having its outputs."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_time_start, peer, name, caches).result()


def cold_first_result_ms(peer, name):
    with tempfile.TemporaryDirectory() as empty:
        return first_result_ms(peer, name, empty)


def _values(model, inputs, names):
    """ONNX Runtime's values of these names."""
    import onnx
    import onnxruntime

    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:], probe.graph.value_info[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    return onnxruntime.InferenceSession(probe.SerializeToString(), options).run(None, inputs)


def _inline_taken_branches(model, inputs):
    import onnx

    graph = model.graph
    while found := next(((place, node) for place, node in enumerate(graph.node) if node.op_type == "If"), None):
        place, node = found
        taken = "then_branch" if _values(model, inputs, [node.input[0]])[0].item() else "else_branch"
        branch = next(attribute.g for attribute in node.attribute if attribute.name == taken)
        results = [onnx.helper.make_node("Identity", [y.name], [name]) for y, name in zip(branch.output, node.output)]
        nodes = [*graph.node[:place], *branch.node, *results, *graph.node[place + 1 :]]
        graph.initializer.extend(branch.initializer)
        graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))


def largest_live_set(name):
    """The most bytes alive at once when the file's nodes run one by one, in its order. Constants do not count."""
    import onnx

    model, inputs = onnx.load(modelsuite.model_path(name)), modelsuite.inputs(name)
    _inline_taken_branches(model, inputs)
    born, last_read, end = dict.fromkeys(inputs, 0), {}, len(model.graph.node)
    for step, node in enumerate(model.graph.node):
        if any(value in born for value in node.input):
            born |= {value: step for value in node.output if value}
        last_read |= dict.fromkeys(node.input, step)
    last_read |= {output.name: end for output in model.graph.output}
    sizes = {value: array.nbytes for value, array in zip(born, _values(model, inputs, born))}
    lives = [(first, last_read.get(value, first), sizes[value]) for value, first in born.items()]
    return max(sum(size for first, last, size in lives if first <= step <= last) for step in range(end))


def resident_bytes(name, **options):
    """Weft's weights, and its activations and scratch, after a run."""
    context = weftlib.Context(**options)
    program = context.onnx(modelsuite.model_path(name))
    program.run(modelsuite.inputs(name))
    stats = context.stats()
    return stats.stored_bytes, stats.live_bytes - stats.stored_bytes

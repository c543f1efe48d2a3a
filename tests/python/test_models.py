"""The model suite against ONNX Runtime, on the kind of input that each model is made for."""

import functools

import numpy as np
import pytest

import modelsuite
from conftest import context

BOUND = 1e-4
LONG = pytest.mark.long
LARGE = ["resnet50", "mobilenet_v2", "minilm"]  # exported or downloaded on first use


@functools.cache
def case(name):
    try:
        session, inputs = modelsuite.onnxruntime_session(name), modelsuite.inputs(name)
    except modelsuite.Unavailable as error:
        pytest.skip(str(error))
    return modelsuite.model_path(name), inputs, session.run(None, inputs)


def cases():
    for name in modelsuite.NAMES:
        for configuration in ("cpu", "simd", "gpu"):
            quick = name not in LARGE and (configuration == "cpu" or (name, configuration) == ("zero_dce", "simd"))
            yield pytest.param(name, configuration, marks=[] if quick else LONG)


@pytest.mark.parametrize("name, configuration", list(cases()))
def test_a_model_matches_onnxruntime(name, configuration):
    path, inputs, expected = case(name)
    ctx = context(configuration)
    program = ctx.onnx(path)
    assert modelsuite.relative_error(program.run(inputs), expected) <= BOUND
    run = program.bind(inputs)
    run()
    before = ctx.stats()
    run()
    warm = ctx.stats() - before
    assert (warm.plans, warm.compiles, warm.allocations) == (0, 0, 0)
    assert configuration == "cpu" or warm.cpu_groups == 0
    assert modelsuite.relative_error(program.run(inputs), expected) <= BOUND


def test_the_selfie_mask_shows_a_person():
    """On noise this model answers 0 everywhere, which a wrong result would match too."""
    mask = np.squeeze(case("selfie")[2][0])
    assert mask[60, 112] > 0.9 and mask[20, 240] < 0.1


def pictures(inputs):
    sizes = [(32 * rows, 32 * columns) for rows in range(2, 12) for columns in range(2, 12)]
    return [{name: modelsuite.photograph(*size).transpose(2, 0, 1)[None] * 255 for name in inputs} for size in sizes]


def texts(inputs):
    return [{name: tokens[:, :length] for name, tokens in inputs.items()} for length in range(8, 108)]


@LONG
@pytest.mark.parametrize("configuration", ["simd", "gpu"])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name, resized", [("yunet", pictures), ("minilm", texts)])
def test_new_sizes_stop_compiling(name, resized, shuffled, configuration):
    path, inputs, _ = case(name)
    ctx, session, series = context(configuration), modelsuite.onnxruntime_session(name), resized(inputs)
    program = ctx.onnx(path)
    if shuffled:
        np.random.default_rng(1).shuffle(series)
    for number, each in enumerate(series):
        before = ctx.stats()
        outputs = program.run(each)
        assert number < 10 or (ctx.stats() - before).compiles == 0
        if number % 9 == 0:
            for output, expected in zip(outputs, session.run(None, each), strict=True):
                # ONNX Runtime's sigmoid gives multiples of 2^-24, and some of these pictures score near 0 throughout.
                np.testing.assert_allclose(output, expected, rtol=0, atol=BOUND * np.abs(expected).max() + 2**-23)

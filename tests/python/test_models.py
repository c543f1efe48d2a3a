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

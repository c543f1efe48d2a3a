"""The model suite, with an input of the kind that each model is made for.

Six models come from the `models` folder of weftlib.SHARED. The other three are exported or downloaded on first use and
kept, like the inputs, in $WEFT_MODEL_CACHE (by default ~/.cache/weft-models).

As a script, it prints the command's arguments for one: weft profile $(python tests/python/modelsuite.py yunet)
"""

import functools
import importlib.util
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from weftlib import SHARED

CACHE = Path(os.environ.get("WEFT_MODEL_CACHE", Path.home() / ".cache" / "weft-models"))
MINILM = "Xenova/all-MiniLM-L6-v2"
PROSE = """A loom holds one set of threads, the warp, under tension, while a second thread, the weft, is carried over
and under them from one edge of the cloth to the other. Which threads are lifted for each pass decides the pattern:
every other one gives a plain weave, and a staggered order gives the diagonal ribs of twill. Early looms hung the warp
from a beam and weighted it with stones. Later ones stretched it flat, added pedals to lift the threads, and threw the
weft across in a shuttle. In the end a chain of punched cards chose the threads, so that one machine could weave any
picture that a designer was patient enough to encode, row after row, without being built again for it."""


class Unavailable(Exception):
    """The model is not on this machine and cannot be made here."""


def photograph(height, width, name="astronaut"):
    """A picture from scikit-image as f32[height, width, 3] in [0, 1]."""
    from skimage import data, transform

    return transform.resize(getattr(data, name)(), (height, width)).astype(np.float32)


def _planar(picture):
    return np.ascontiguousarray(picture.transpose(2, 0, 1)[None])


def _imagenet(picture):
    return _planar((picture - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225]))


def voice(samples):
    """A sung vowel at 16 kHz: a gliding pitch with vibrato, two formants and a little breath."""
    time = np.arange(samples) / 16000
    pitch = 170 * 2 ** (0.4 * np.sin(0.9 * time)) + 3 * np.sin(35 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / 16000
    wave = 0.003 * np.random.default_rng(0).standard_normal(samples)
    for harmonic in range(1, 25):
        gain = sum(1 / (1 + ((harmonic * pitch - formant) / 150) ** 2) for formant in (700, 1200))
        wave += (0.1 * gain + 0.1 / harmonic) * np.sin(harmonic * phase)
    return wave.astype(np.float32)[None]


def _tokens():
    import huggingface_hub
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(huggingface_hub.hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_truncation(128)
    tokenizer.enable_padding(length=128)
    tokens = tokenizer.encode(PROSE)
    fields = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
    return {name: np.array([values], np.int64) for name, values in fields.items()}


INPUTS = {
    "selfie": lambda: {"input_1:0": photograph(256, 256)[None]},
    "sinet": lambda: {"data": _imagenet(photograph(320, 320))},
    "zero_dce": lambda: {"input_1": _planar(photograph(180, 320) * np.float32(0.3))},
    "yunet": lambda: {"input": _planar(photograph(480, 640)[..., ::-1] * np.float32(255))},
    "swift_f0": lambda: {"input_audio": voice(160000)},
    "silero_vad": lambda: {"input": voice(576), "state": np.zeros((2, 1, 128), np.float32), "sr": np.int64(16000)},
    "resnet50": lambda: {"input": _imagenet(photograph(224, 224))},
    "mobilenet_v2": lambda: {"input": _imagenet(photograph(224, 224))},
    "minilm": _tokens,
    "minilm_seeded": lambda: {"input": np.random.default_rng(0).integers(0, 30000, (1, 128))},
}
# minilm_seeded is no part of the suite: it stands in for MiniLM where nothing can be downloaded.
NAMES = [name for name in INPUTS if name != "minilm_seeded"]
# Nor are these, from torchvision. Nothing is tuned to them, so that they show what other models can expect.
HELD_OUT = ["efficientnet_b0", "densenet121", "shufflenet_v2_x1_0", "squeezenet1_1", "swin_t"]
INPUTS |= dict.fromkeys(HELD_OUT, INPUTS["resnet50"])
TORCH_MODELS = ["resnet50", "mobilenet_v2", "minilm_seeded", *HELD_OUT]


def _seeded_minilm():
    import torch
    import transformers

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
            self.bert = transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False)

        def forward(self, tokens):
            return self.bert(tokens).last_hidden_state

    return Encoder().eval()


def torch_network(name):
    """Seeded weights. Batch norms are calibrated on photographs, or the output would hardly depend on the input."""
    import torch
    import torchvision

    torch.manual_seed(0)
    if name == "minilm_seeded":
        return _seeded_minilm()
    network = getattr(torchvision.models, name)()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    pictures = [_imagenet(photograph(224, 224, each)) for each in ("astronaut", "coffee", "chelsea", "rocket")]
    with torch.no_grad():
        network.train()(torch.from_numpy(np.concatenate(pictures)))
    return network.eval()


def _make(name, path):
    if name in TORCH_MODELS:
        import torch

        example = (torch.from_numpy(inputs(name)["input"]),)
        dynamo = importlib.util.find_spec("onnxscript") is not None  # which PyTorch's newer exporter needs
        options = {"input_names": ["input"], "external_data": False, "verbose": False, "dynamo": dynamo}
        torch.onnx.export(torch_network(name), example, path, **options)
    else:
        import huggingface_hub

        shutil.copyfile(huggingface_hub.hf_hub_download(MINILM, "onnx/model.onnx"), path)


def cached(filename, make):
    path = CACHE / filename
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            try:
                make(Path(scratch) / filename)
            except Exception as error:  # Exporters and hubs have error types of their own.
                raise Unavailable(f"cannot make {filename} ({error}); see `ci/setup bench`") from error
            os.replace(Path(scratch) / filename, path)
    return path


def model_path(name):
    if name in [*TORCH_MODELS, "minilm"]:
        return cached(f"{name}.onnx", lambda path: _make(name, path))
    path = SHARED / "models" / f"{name}.onnx"
    if not path.exists():
        raise Unavailable(f"{path} is absent")
    return path


def inputs(name):
    return dict(np.load(cached(f"{name}.npz", lambda path: np.savez(path, **INPUTS[name]()))))


def onnxruntime_session(name):
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    return onnxruntime.InferenceSession(str(model_path(name)), providers=["CPUExecutionProvider"])


def relative_error(results, references):
    """Over the outputs, the worst ratio of an output's largest error to its largest value."""
    pairs = [(np.float64(result), np.float64(reference)) for result, reference in zip(results, references, strict=True)]
    if any(result.shape != reference.shape for result, reference in pairs):
        return np.inf
    return float(np.max([np.abs(result - exact).max() / max(np.abs(exact).max(), 1e-30) for result, exact in pairs]))


def command_arguments(name):
    """The model and its inputs for the weft command. Saves each input as a .npy file in the cache."""
    arguments = [model_path(name)]
    for index, (port, values) in enumerate(inputs(name).items()):
        arguments += ["-i", f"{port}={cached(f'{name}.{index}.npy', functools.partial(np.save, arr=values))}"]
    return arguments


if __name__ == "__main__":
    print(*command_arguments(sys.argv[1]))

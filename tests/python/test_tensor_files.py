"""Tensor files as their writers save them."""

import io

import numpy as np
import pytest
import safetensors.numpy
from onnx import numpy_helper

from weftlib import DTYPES, WeftError, array_from, ffi, lib, take_array, w

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NUMPY_DTYPES = [name for name in DTYPES if name != "bf16"]


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def decode(data):
    return array_from(w.array_decode, data, len(data))


def same(result, expected):
    assert (result.dtype, result.shape, result.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_npy_in_every_order_and_version(dtype):
    x = X.astype(DTYPES[dtype])
    for order in "CF":
        for byte_order in "<>":
            for version in [(1, 0), (2, 0), (3, 0)]:
                same(decode(npy(x.astype(x.dtype.newbyteorder(byte_order), order), version)), x)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0, 2), (2,) * 8])
def test_npy_of_any_rank(shape):
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    same(decode(npy(x)), x)
    same(decode(npy(x.T)), x.T)


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L, 4L), }\n",
        '{"shape":(2,3,4),"fortran_order":False,"descr":"<f4"}',
        "{ 'descr' : '=f4' , 'fortran_order' : False , 'shape' : ( 2 , 3 , 4 , ) }   \r\n",
    ],
)
def test_npy_headers_of_other_writers(header):
    same(decode(with_header(header, X.tobytes())), X)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (24,), (2, 3, 4)])
def test_numpy_reads_what_is_saved(tmp_path, dtype, shape):
    x = np.resize(X, shape).astype(DTYPES[dtype])
    w.array_save(tmp_path / "größe 1.npy", x)
    same(np.load(tmp_path / "größe 1.npy"), x.astype(np.float32) if dtype == "bf16" else x)


def test_a_failed_save_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(WeftError, match="cannot write .*taken"):
        w.array_save(tmp_path / "taken", X)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_a_file_is_known_by_its_contents(tmp_path):
    for data in (npy(X), numpy_helper.from_array(X).SerializeToString(), safetensors.numpy.save({"x": X})):
        (tmp_path / "tensor.bin").write_bytes(data)
        same(array_from(w.array_load, tmp_path / "tensor.bin"), X)


def test_safetensors():
    tensors = {f'layer "{name}".ü': X.astype(dtype) for name, dtype in DTYPES.items()}
    tensors |= {"scalar": np.array(2.5), "empty": X[:0]}
    data, found = safetensors.numpy.save(tensors, {"format": "np"}), ffi.new("weft_array_list *")
    w.array_list_decode(data, len(data), found)
    assert found.count == len(tensors) and not w.array_list_find(found, "__metadata__")
    for name, expected in tensors.items():
        same(take_array(w.array_list_find(found, name)), expected)
    lib.weft_array_list_free(found)


def safetensor(entries, data):
    return len(entries).to_bytes(8, "little") + entries.encode() + data


def saved_by(save):
    file = io.BytesIO()
    save(file, X)
    return file.getvalue()


REFUSED = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "ZIP archive .as .npz": saved_by(np.savez),
    "web page": b"\n<!DOCTYPE html><html>",
    "is text": b"1.0,2.0\r\n3.0,4.0\r\n",
    "PNG picture": b"\x89PNG\r\n\x1a\n",
    "needs 96 bytes, and there are 95": npy(X)[:-1],
    "'<c8' is not": npy(np.complex64(X)),
    "'.O' is not": npy(np.array([None])),
    "holds records": npy(np.zeros(2, [("a", "f4")])),
    "version 9": b"\x93NUMPY\x09\x00",
    "cut short": with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}"),
    "holds 2 tensors": safetensors.numpy.save({"a": X, "b": X}),
    "no dtype F8_E4M3": safetensor('{"a":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]}}', b"1"),
    "do not span": safetensor('{"a":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}}', b"1234"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause(message):
    with pytest.raises(WeftError, match=message):
        decode(REFUSED[message])


@pytest.mark.parametrize("data", [npy(X), safetensors.numpy.save({"x": X})], ids=["npy", "safetensors"])
def test_every_truncation_is_refused(data):
    for length in range(len(data)):
        with pytest.raises(WeftError):
            decode(data[:length])

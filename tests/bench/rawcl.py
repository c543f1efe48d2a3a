"""Peers that call OpenCL directly, on the device that Weft chooses: CLBlast, and a kernel that only copies."""

import ctypes
import time
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

import weftlib
from rounds import Runner

ALL_DEVICES, DEVICE_NAME, READ_WRITE = c_uint64(0xFFFFFFFF), 0x102B, c_uint64(1)
ROW_MAJOR, NOT_TRANSPOSED = 101, 111
ZERO = c_size_t(0)
COPY = b"kernel void copy(global const uint4 *a, global uint4 *b) { b[get_global_id(0)] = a[get_global_id(0)]; }"


def check(status):
    if status:
        raise RuntimeError(f"OpenCL or CLBlast returned {status}")


class Device:
    def __init__(self):
        self.cl = ctypes.CDLL("libOpenCL.so.1")
        device = self._find(weftlib.Context(device="opencl").device)
        self.context = self._create(self.cl.clCreateContext, None, 1, byref(device), None, None)
        self.queue = self._create(self.cl.clCreateCommandQueue, self.context, device, c_uint64(0))

    def _find(self, wanted):
        for platform in self._list(self.cl.clGetPlatformIDs):
            for device in self._list(self.cl.clGetDeviceIDs, platform, ALL_DEVICES):
                name = ctypes.create_string_buffer(1024)
                check(self.cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(name)), name, None))
                if wanted in name.value.decode():
                    return device
        raise RuntimeError(f"no device is named {wanted}")

    @staticmethod
    def _list(function, *arguments):
        handles, count = (c_void_p * 64)(), c_uint(0)
        function(*arguments, len(handles), handles, byref(count))
        return [c_void_p(handle) for handle in handles[: count.value]]

    @staticmethod
    def _create(function, *arguments):
        function.restype, status = c_void_p, c_int()
        handle = c_void_p(function(*arguments, byref(status)))
        check(status.value)
        return handle

    def buffer(self, array):
        buffer = self._create(self.cl.clCreateBuffer, self.context, READ_WRITE, c_size_t(array.nbytes), None)
        self.transfer(self.cl.clEnqueueWriteBuffer, buffer, array)
        return buffer

    def kernel(self, source, name, *buffers):
        program = self._create(self.cl.clCreateProgramWithSource, self.context, 1, byref(c_char_p(source)), None)
        check(self.cl.clBuildProgram(program, 0, None, None, None, None))
        kernel = self._create(self.cl.clCreateKernel, program, name)
        for index, buffer in enumerate(buffers):
            check(self.cl.clSetKernelArg(kernel, index, c_size_t(ctypes.sizeof(buffer)), byref(buffer)))
        return kernel

    def transfer(self, function, buffer, array):
        check(function(self.queue, buffer, 1, ZERO, c_size_t(array.nbytes), c_void_p(array.ctypes.data), 0, None, None))

    def finish(self, enqueue, repeats=1):
        """The milliseconds that each of `repeats` takes, queued back to back."""
        start = time.perf_counter()
        for _ in range(repeats):
            enqueue()
        check(self.cl.clFinish(self.queue))
        return 1e3 * (time.perf_counter() - start) / repeats


def clblast(task):
    device, sgemm = Device(), ctypes.CDLL("libclblast.so.1").CLBlastSgemm
    calls = [(a, b, np.zeros((len(a), b.shape[1]), np.float32)) for a, b in task.operands()]
    buffers = [[device.buffer(array) for array in call] for call in calls]

    def multiply(arrays, held):
        (m, k), n = map(c_size_t, arrays[0].shape), c_size_t(arrays[1].shape[1])
        operands = c_float(1), held[0], ZERO, k, held[1], ZERO, n, c_float(0), held[2], ZERO, n
        check(sgemm(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, m, n, k, *operands, byref(device.queue), None))

    def run():
        for arrays, held in zip(calls, buffers):
            for array, buffer in zip(arrays[:2], held):
                device.transfer(device.cl.clEnqueueWriteBuffer, buffer, array)
            multiply(arrays, held)
            device.transfer(device.cl.clEnqueueReadBuffer, held[2], arrays[2])

    def device_ms():
        return device.finish(lambda: list(map(multiply, calls, buffers)), 10)

    return Runner(run, lambda: [call[2] for call in calls], device_ms=device_ms)


def device_copy(task):
    """Moves as many bytes as the task reads and writes, all within the device."""
    operands = task.operands()[0]
    half = np.zeros((sum(x.nbytes for x in operands) + operands[0].nbytes) // 2, np.uint8)
    device = Device()
    source, target = device.buffer(half), device.buffer(half)

    kernel, items = device.kernel(COPY, b"copy", source, target), c_size_t(half.size // 16 // 256 * 256)

    def copy():
        check(device.cl.clEnqueueNDRangeKernel(device.queue, kernel, 1, None, byref(items), None, 0, None, None))

    return Runner(lambda: device.finish(copy), device_ms=lambda: device.finish(copy, 20))

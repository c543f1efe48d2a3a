/* What precedes every program. */
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* CPU drivers ignore OpenCL's own prefetch. The address may be past the buffer. Level 3 is the nearest cache. */
#if defined(__x86_64__) || defined(__aarch64__)
#define WF_PREFETCH(pointer, bytes, level) __builtin_prefetch((const char *)((size_t)(pointer) + (bytes)), 0, level)
#else
#define WF_PREFETCH(pointer, bytes, level) 0
#endif

/* Vectors at any address. PoCL makes three stores of vstore16. */
#define WF_LOOSE(type) typedef struct __attribute__((packed)) { type lanes; } loose_##type;
#define WF_LOOSE_WIDTHS(type) WF_LOOSE(type##2) WF_LOOSE(type##4) WF_LOOSE(type##8) WF_LOOSE(type##16)
#define WF_LOOSE_INTEGERS(type) WF_LOOSE_WIDTHS(type) WF_LOOSE_WIDTHS(u##type)
WF_LOOSE_INTEGERS(char) WF_LOOSE_INTEGERS(short) WF_LOOSE_INTEGERS(int) WF_LOOSE_INTEGERS(long) WF_LOOSE_WIDTHS(float)
#ifdef cl_khr_fp64
WF_LOOSE_WIDTHS(double)
#endif

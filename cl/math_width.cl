/* math.cl at one width, which is empty for scalars: its functions are then wf_exp_, wf_exp_16 and so on. */
#define T float$WIDTH
#define I int$WIDTH
#define U uint$WIDTH
#define AS_T as_float$WIDTH
#define AS_I as_int$WIDTH
#define AS_U as_uint$WIDTH
#define TO_T convert_float$WIDTH
#define FUSED fma
#define ANY(comparison) any((comparison) ? (I)(-1) : (I)(0))
#define OWN(name) wf_##name##_$WIDTH
#define FUNCTION static inline __attribute__((always_inline))
$MATH
#undef T
#undef I
#undef U
#undef AS_T
#undef AS_I
#undef AS_U
#undef TO_T
#undef FUSED
#undef ANY
#undef OWN
#undef FUNCTION

// What users' kernels need of CUDA, beyond prelude/cuda.h.
#define INPUT(T) const T *__restrict__
#define OUTPUT(T) T *
#define RESULT(T) T *
#define STRUCT(name, fields) struct name { fields }
#define TABLE __device__ const
#define UNIFORM
#define compare_and_swap_u32 atomicCAS
#define compare_and_swap_u64 atomicCAS
#define device_add_u32 atomicAdd
#define device_add_u64 atomicAdd
#define device_add_f32 atomicAdd
#if __CUDA_ARCH__ >= 600
#define device_add_f64 atomicAdd
#endif

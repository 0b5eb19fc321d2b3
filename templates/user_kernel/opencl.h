// What users' kernels need of OpenCL, beyond prelude/opencl.h.
#define INPUT(T) __global const T *restrict
#define OUTPUT(T) __global T *
#define RESULT(T) T *
#define STRUCT(name, fields) typedef struct { fields } name
#define TABLE __constant
#define UNIFORM
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#define compare_and_swap_u32 atomic_cmpxchg
#define compare_and_swap_u64 atom_cmpxchg
#define device_add_u32 atomic_add
#define device_add_u64 atom_add

// NVIDIA's chips add floats atomically, but OpenCL C has no function for that.
#ifdef IS_NVIDIA
#define device_add_f32 add_f32_in_ptx
FUNCTION float add_f32_in_ptx(__global float *at, float amount) {
    __asm__ volatile("atom.global.add.f32 %0, [%1], %0;" : "+f"(amount) : "l"(at) : "memory");
    return amount;
}
#endif

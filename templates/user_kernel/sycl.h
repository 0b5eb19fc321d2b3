// What users' kernels need of SYCL, beyond prelude/sycl.h.
#define INPUT(T) const T *
#define OUTPUT(T) T *
#define RESULT(T) T *
#define STRUCT(name, fields) struct name { fields }
#define TABLE constexpr
#define UNIFORM
#define compare_and_swap_u32 compare_and_swap
#define device_add_u32(at, amount) Atomic<u32>(*(at)).fetch_add(amount)
#define device_add_u64(at, amount) Atomic<u64>(*(at)).fetch_add(amount)
#define device_add_f32(at, amount) Atomic<f32>(*(at)).fetch_add(amount)
#define device_add_f64(at, amount) Atomic<f64>(*(at)).fetch_add(amount)

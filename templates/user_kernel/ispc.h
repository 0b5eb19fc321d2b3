// What users' kernels need of ISPC, beyond prelude/ispc.h.
#define INPUT(T) const uniform T *uniform
#define OUTPUT(T) uniform T *uniform
#define RESULT(T) varying T *uniform
#define STRUCT(name, fields) struct name { fields }
#define TABLE static const uniform
#define UNIFORM uniform
#define compare_and_swap_u32 atomic_compare_exchange_global
#define compare_and_swap_u64 atomic_compare_exchange_global
#define device_add_u32(at, amount) atomic_add_global(at, (u32)(amount))
#define device_add_u64(at, amount) atomic_add_global(at, (u64)(amount))

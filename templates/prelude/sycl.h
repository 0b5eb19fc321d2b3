// SYCL 2020. Compile without fast math, which is icpx's default: icpx -fsycl -fp-model=precise
#include <sycl/sycl.hpp>
#pragma clang fp contract(off)

namespace {

using sycl::acos, sycl::acosh, sycl::asin, sycl::asinh, sycl::atan, sycl::atan2, sycl::atanh, sycl::cbrt, sycl::ceil,
    sycl::copysign, sycl::cos, sycl::cosh, sycl::erf, sycl::erfc, sycl::exp, sycl::exp2, sycl::expm1, sycl::fabs,
    sycl::fdim, sycl::floor, sycl::fma, sycl::fmax, sycl::fmin, sycl::fmod, sycl::hypot, sycl::isfinite, sycl::lgamma,
    sycl::log, sycl::log10, sycl::log1p, sycl::log2, sycl::logb, sycl::max, sycl::min, sycl::nextafter, sycl::pow,
    sycl::remainder, sycl::rint, sycl::round, sycl::signbit, sycl::sin, sycl::sinh, sycl::sqrt, sycl::tan, sycl::tanh,
    sycl::tgamma, sycl::trunc;

typedef std::int8_t i8;
typedef std::int64_t i64;
typedef std::uint64_t u64;
typedef unsigned u128 __attribute__((vector_size(16), may_alias));

// Kernels that work in groups are methods of a Thread, so these macros can name its fields.
#define KERNEL
#define FUNCTION inline
#define GLOBAL
#define LOCAL(T, name, lengths) T (&name)lengths = carve<T lengths>(unused_scratch)
#define IN_LOCAL
#define BARRIER sycl::group_barrier(item.get_group())
#define GROUP_OF(threads)
#define RESIDENT_GROUPS_OF(threads, groups)
#define GROUP_ID item.get_group_linear_id()
#define GROUP_SIZE (unsigned)item.get_local_range(0)
#define LOCAL_ID (unsigned)item.get_local_linear_id()
#define WARP_SIZE 0
#define NO_UNROLL
#define AWAIT_EARLIER_LAUNCHES
#define IS_LAST_TO_ARRIVE(row_block, groups) false
#define swap_in_warp(word, apart) (word)
#define mul_high_u32(a, b) sycl::mul_hi((unsigned)(a), (unsigned)(b))
#define mul_high_u64(a, b) sycl::mul_hi((u64)(a), (u64)(b))
#define rough_recip(x) (1 / (x))
#define f32_from_bits(bits) sycl::bit_cast<float>((unsigned)(bits))
#define f32_to_bits sycl::bit_cast<unsigned>
#define f64_from_bits(bits) sycl::bit_cast<double>((u64)(bits))
#define f64_to_bits sycl::bit_cast<u64>
#define f16_to_f32(narrow) (float)sycl::bit_cast<sycl::half>(narrow)
#define f32_to_f16(wide) sycl::bit_cast<unsigned short>(sycl::half(wide))
#define opaque(word) (unsigned)(word)

template <class T> T &carve(u128 *&scratch) {
    scratch += (sizeof(T) + 15) / 16;
    return *reinterpret_cast<T *>(scratch - (sizeof(T) + 15) / 16);
}

template <class T>
using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                sycl::access::address_space::global_space>;

template <class T> T compare_and_swap(T *at, T expected, T desired) {
    Atomic<T>(*at).compare_exchange_strong(expected, desired);
    return expected;
}

// Runs one host function's commands in order, even on an out-of-order queue, and owns their temporary memory.
class Sequence {
    sycl::queue &queue;
    sycl::event last;
    std::vector<void *> blocks;

public:
    explicit Sequence(sycl::queue &queue) : queue(queue) {}

    ~Sequence() {
        last.wait();
        for (void *block : blocks) sycl::free(block, queue);
    }

    template <class T> T *allocate(size_t count) {
        blocks.push_back(sycl::aligned_alloc_device(256, count * sizeof(T), queue));
        if (!blocks.back()) throw std::bad_alloc();
        return static_cast<T *>(blocks.back());
    }

    template <class Commands> void submit(Commands commands) {
        last = queue.submit([&](sycl::handler &handler) {
            handler.depends_on(last);
            commands(handler);
        });
    }

    // Allocates the two zeroed words in which kernels report a bad index.
    u64 *new_fault_buffer() {
        u64 *fault = allocate<u64>(2);
        submit([&](sycl::handler &handler) { handler.fill(fault, u64(0), 2); });
        return fault;
    }

    // Waits for all the commands, and says whether every index was in range.
    bool finish(const u64 *fault) {
        u64 tag = 0;
        if (fault) submit([&](sycl::handler &handler) { handler.copy(fault, &tag, 1); });
        last.wait_and_throw();
        return tag == 0;
    }
};

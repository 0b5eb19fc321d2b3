// A complex number, laid out as in Rust, C and C++.
#ifdef __OPENCL_VERSION__
// A vector needs no AFTER_COPY, as a struct would.
typedef $VECTOR $TYPE;
#define re s0
#define im s1
#else
typedef struct ALIGNED($SIZE) { $PART re, im; } $TYPE;
#endif

FUNCTION $TYPE complex_$PART($PART re, $PART im) {
    $TYPE z;
    z.re = re;
    z.im = im;
    return z;
}

// A complex number, laid out as in Rust, C and C++.
#ifdef __OPENCL_VERSION__
// OpenCL gets a vector type, because each copy of a struct would need an AFTER_COPY.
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

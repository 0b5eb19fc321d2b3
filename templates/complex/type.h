// A complex number, laid out as in Rust, C and C++.
typedef struct ALIGNED($SIZE) { $PART re, im; } $TYPE;

FUNCTION $TYPE complex_$PART($PART re, $PART im) {
    $TYPE z;
    z.re = re;
    z.im = im;
    return z;
}

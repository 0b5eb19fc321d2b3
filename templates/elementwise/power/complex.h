// A complex number with twice the precision. Each part has a head and a tail, as in real.h.
typedef struct { $TYPE head, tail; } precise_$TYPE;

FUNCTION precise_$TYPE joined_$TYPE($TYPE head, $TYPE tail) {
    precise_$TYPE number;
    number.head = head;
    number.tail = tail;
    return number;
}

FUNCTION precise_$TYPE precise_times_$TYPE(precise_$TYPE a, precise_$TYPE b) {
    const precise_$PART a_re = joined_$PART(a.head.re, a.tail.re), a_im = joined_$PART(a.head.im, a.tail.im);
    const precise_$PART b_re = joined_$PART(b.head.re, b.tail.re), b_im = joined_$PART(b.head.im, b.tail.im);
    const precise_$PART minus_a_im = joined_$PART(-a.head.im, -a.tail.im);
    const precise_$PART re = precise_plus_$PART(precise_times_$PART(a_re, b_re), precise_times_$PART(minus_a_im, b_im));
    const precise_$PART im = precise_plus_$PART(precise_times_$PART(a_re, b_im), precise_times_$PART(a_im, b_re));
    return joined_$TYPE(complex_$PART(re.head, im.head), complex_$PART(re.tail, im.tail));
}

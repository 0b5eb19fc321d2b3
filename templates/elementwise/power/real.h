// A number with twice the precision: the head is the rounded value, and the tail is the rounding error.
typedef struct { $TYPE head, tail; } precise_$TYPE;

FUNCTION precise_$TYPE joined_$TYPE($TYPE head, $TYPE tail) {
    const precise_$TYPE number = { head, tail };
    return number;
}

// Moves as much of the tail as fits into the head. A zero or non-finite tail is replaced by -0, because adding
// that keeps an infinite head, and the sign of a zero one.
FUNCTION precise_$TYPE normalised_$TYPE($TYPE head, $TYPE tail) {
    const $TYPE kept = fabs(tail) > 0 && fabs(tail) < $INFINITY ? tail : ($TYPE)-0.0f;
    const $TYPE sum = head + kept;
    return joined_$TYPE(sum, kept - (sum - head));
}

FUNCTION precise_$TYPE precise_times_$TYPE(precise_$TYPE a, precise_$TYPE b) {
    const $TYPE head = a.head * b.head;
    return normalised_$TYPE(head, fma(a.head, b.tail, fma(a.tail, b.head, fma(a.head, b.head, -head))));
}

FUNCTION precise_$TYPE precise_plus_$TYPE(precise_$TYPE a, precise_$TYPE b) {
    const $TYPE head = a.head + b.head;
    const $TYPE from_b = head - a.head;
    return normalised_$TYPE(head, ((a.head - (head - from_b)) + (b.head - from_b)) + (a.tail + b.tail));
}

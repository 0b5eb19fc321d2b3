// Only where it is used: some devices have no double precision.
typedef double f64;
DEFINE_POWI(f64, 1 / power)
DEFINE_EXTREMES(f64)

// This is included only where f64 is used, because some devices have no double precision.
typedef double f64;
DEFINE_EXTREMES(f64)
#ifdef DEFINE_LONE_COS
DEFINE_LONE_COS(double)
#endif

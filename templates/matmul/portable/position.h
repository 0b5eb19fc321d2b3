// Finds the line and step of the panel at which this thread's packet starts.
const u32 run = ($SIDE{IS_DEEP} ? DEPTH : $SIDE{LINES}) / $SIDE{WIDTH};
const u32 along = (thread % run + unrolled * THREADS % run) * $SIDE{WIDTH};
const u32 aside = thread / run + unrolled * THREADS / run;
const u32 line = $SIDE{IS_DEEP} ? aside : along, step = $SIDE{IS_DEEP} ? along : aside;
const bool is_in_panel = unrolled * THREADS + thread < $SIDE{LINES} * DEPTH / $SIDE{WIDTH};

use ndexpr_macros::Plain;

#[derive(Plain)]
struct Unordered {
    x: f32,
}

#[derive(Plain)]
#[repr(C, packed)]
struct Packed {
    x: f32,
}

#[derive(Plain)]
#[repr(C)]
struct Unnamed(f32);

#[derive(Plain)]
#[repr(C)]
enum Choice {
    One,
}

#[derive(Plain)]
#[repr(C)]
struct Generic<T> {
    x: T,
}

#[derive(Plain)]
#[repr(C)]
struct Pointing {
    x: *const f32,
}

fn main() {}

// A loader with one GPU, for which nothing compiles.
unsafe fn answer(bytes: [u8; 8], room: usize, out: *mut u8, length: *mut usize) -> i32 {
    if !out.is_null() {
        out.copy_from(bytes.as_ptr(), room.min(8));
    }
    if !length.is_null() {
        *length = 8;
    }
    0
}

unsafe fn list_one(out: *mut usize, count: *mut u32) -> i32 {
    if !out.is_null() {
        *out = 8;
    }
    if !count.is_null() {
        *count = 1;
    }
    0
}

#[no_mangle]
unsafe extern "C" fn clGetPlatformIDs(_: u32, out: *mut usize, count: *mut u32) -> i32 {
    list_one(out, count)
}

#[no_mangle]
unsafe extern "C" fn clGetDeviceIDs(_: usize, _: u64, _: u32, out: *mut usize, count: *mut u32) -> i32 {
    list_one(out, count)
}

#[no_mangle]
unsafe extern "C" fn clGetPlatformInfo(_: usize, _: u32, room: usize, out: *mut u8, length: *mut usize) -> i32 {
    answer(*b"Mocking\0", room, out, length)
}

#[no_mangle]
unsafe extern "C" fn clGetDeviceInfo(_: usize, question: u32, room: usize, out: *mut u8, length: *mut usize) -> i32 {
    // Its name, or else 4, which as a device's type means a GPU.
    answer(if question == 0x102b { *b"Mock CL\0" } else { 4_u64.to_le_bytes() }, room, out, length)
}

macro_rules! makers {
    ($($name:ident($($ignored:ident)+);)+) => {$(
        #[no_mangle]
        unsafe extern "C" fn $name($($ignored: usize,)+ status: *mut i32) -> usize {
            *status = 0;
            8
        }
    )+};
}

makers! {
    clCreateContext(_a _b _c _d _e);
    clCreateCommandQueue(_a _b _c);
    clCreateProgramWithSource(_a _b _c _d);
}

#[no_mangle]
extern "C" fn clBuildProgram() -> i32 {
    -11
}

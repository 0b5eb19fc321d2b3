// A driver for one GPU, which runs nothing but the probe. `INIT` is the code that starting it returns.
macro_rules! calls {
    ($($name:ident($($out:ident: $T:ty = $value:expr)?);)+) => {$(
        #[no_mangle]
        unsafe extern "C" fn $name($($out: *mut $T)?) -> u32 {
            $(*$out = $value;)?
            0
        }
    )+};
}

static mut WORD: u32 = 0;

calls! {
    cuDeviceGetCount(out: i32 = 1);
    cuDeviceGet(out: i32 = 0);
    cuDeviceGetName(out: [u8; 9] = *b"Mock GPU\0");
    cuDeviceGetAttribute(out: i32 = 1);
    cuDevicePrimaryCtxRetain(out: usize = 8);
    cuDeviceTotalMem_v2(out: usize = 1 << 30);
    cuCtxGetCurrent(out: usize = 8);
    cuStreamCreate(out: usize = 8);
    cuStreamSynchronize();
    cuModuleLoadData(out: usize = 8);
    cuModuleGetFunction(out: usize = 8);
    cuModuleUnload();
    cuMemAlloc_v2(out: usize = 8);
    cuMemFree_v2();
    cuMemcpyDtoHAsync_v2(out: u32 = WORD);
}

#[no_mangle]
extern "C" fn cuInit() -> u32 {
    std::env::var("INIT").unwrap().parse().unwrap()
}

#[no_mangle]
unsafe extern "C" fn cuGetErrorName(code: u32, name: *mut *const std::ffi::c_char) -> u32 {
    *name = c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH".as_ptr();
    u32::from(code != 803)
}

#[no_mangle]
unsafe extern "C" fn cuLaunchKernelEx(_: usize, _: usize, arguments: *const *const u32) -> u32 {
    if std::env::var_os("IDLE").is_none() {
        WORD = **arguments.add(1);
    }
    0
}

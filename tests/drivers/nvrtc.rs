// The release of NVRTC that `MAJOR` names when this is built. Release 13 has dropped the mock's chip.
#[no_mangle]
unsafe extern "C" fn nvrtcVersion(major: *mut i32, minor: *mut i32) -> u32 {
    (*major, *minor) = (env!("MAJOR").parse().unwrap(), 0);
    0
}

#[no_mangle]
extern "C" fn nvrtcCompileProgram() -> u32 {
    println!("NVRTC {} compiles", env!("MAJOR"));
    u32::from(env!("MAJOR") == "13")
}

macro_rules! calls {
    ($($name:ident($($out:ident)?);)+) => {$(
        #[no_mangle]
        unsafe extern "C" fn $name(_: usize $(, $out: *mut usize)?) -> u32 {
            $(*$out = 1;)?
            0
        }
    )+};
}

calls! {
    nvrtcCreateProgram();
    nvrtcGetProgramLogSize(out);
    nvrtcGetProgramLog();
    nvrtcGetCUBINSize(out);
    nvrtcGetCUBIN();
    nvrtcDestroyProgram();
}

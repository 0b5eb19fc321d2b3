//! Copies between ordinary host memory and a GPU, beside the driver's own. `NDEXPR_DEVICE` chooses
//! the GPU.

mod support;

use std::error::Error;
use std::hint::black_box;
use std::ptr;

use cl3::types::CL_BLOCKING;
use cl3::{command_queue as queue, device, memory};
use cudarc::driver::{CudaContext, result as cuda};
use ndexpr::prelude::*;
use support::{Contender, race};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MIB: usize = 1 << 20;
const SIZES: [usize; 6] = [1, 4, 16, 64, 256, 1024];

/// One block that is large enough for every size. Each copy has ended when it returns.
struct Driver {
    upload: Box<Upload>,
    download: Box<Download>,
}

type Upload = dyn Fn(&[u8]);
type Download = dyn Fn(&mut [u8]);

fn main() -> Result<()> {
    let (dev, most) = (Device::auto()?, SIZES[SIZES.len() - 1] * MIB);
    let driver = match dev.to_string().split_once(':') {
        Some(("cuda", ordinal)) => with_cuda(ordinal.parse()?, most)?,
        Some(_) => with_opencl(dev.model(), most).map_err(cl3::error_codes::error_text)?,
        None => return Err("the CPU has no transfers".into()),
    };
    println!("{dev:?}, with {} threads", rayon::current_num_threads());
    println!("| MiB | copy | ours GB/s | driver GB/s | ratio |");
    for bytes in SIZES.map(|size| size * MIB) {
        let compare = |name, ours: &mut dyn FnMut(), plain: &mut dyn FnMut()| {
            let times = race([
                Contender { call: ours, finish: &|| () },
                Contender { call: plain, finish: &|| () },
            ]);
            let [ours, plain] = times.map(|seconds| bytes as f64 / seconds / 1e9);
            println!("| {} | {name} | {ours:.1} | {plain:.1} | {:.2} |", bytes / MIB, ours / plain);
        };
        let [mut data, mut ours, mut theirs] = [1, 2, 3].map(|byte| vec![byte; bytes]);
        fastrand::fill(&mut data);
        let upload = || Array::from_slice(&dev, [bytes], &data).unwrap();
        compare("`from_slice`", &mut || drop(upload()), &mut || (driver.upload)(&data));
        let x = upload();
        compare("`copy_to_slice`", &mut || x.copy_to_slice(&mut ours).unwrap(), &mut || {
            (driver.download)(&mut theirs)
        });
        compare("`to_vec`", &mut || drop(black_box(x.to_vec())), &mut || {
            (driver.download)(&mut black_box(vec![0; bytes]))
        });
        assert!(ours == data && theirs == data && x.to_vec()? == data, "a copy is wrong");
    }
    Ok(())
}

fn with_cuda(ordinal: usize, bytes: usize) -> Result<Driver> {
    let context = CudaContext::new(ordinal)?;
    // SAFETY: the block is never freed, and is as long as any copy.
    unsafe {
        let block = cuda::malloc_sync(bytes)?;
        let upload = move |data: &[u8]| {
            cuda::memcpy_htod_sync(block, data).and(context.synchronize()).unwrap()
        };
        let download = move |data: &mut [u8]| cuda::memcpy_dtoh_sync(data, block).unwrap();
        Ok(Driver { upload: Box::new(upload), download: Box::new(download) })
    }
}

fn with_opencl(model: &str, bytes: usize) -> std::result::Result<Driver, i32> {
    let platforms = cl3::platform::get_platform_ids()?.into_iter();
    let mut all = platforms.flat_map(|platform| {
        device::get_device_ids(platform, device::CL_DEVICE_TYPE_ALL).unwrap_or_default()
    });
    let is_ours = |&id: &_| {
        device::get_device_info(id, device::CL_DEVICE_NAME)
            .is_ok_and(|name| String::from(name) == model)
    };
    let id = all.find(is_ours).expect("the device is OpenCL's");
    let context = cl3::context::create_context(&[id], ptr::null(), None, ptr::null_mut())?;
    // SAFETY: the block is never freed, and is as long as any copy. Each copy blocks.
    unsafe {
        let own = queue::create_command_queue(context, id, 0)?;
        let block =
            memory::create_buffer(context, memory::CL_MEM_READ_WRITE, bytes, ptr::null_mut())?;
        let finish = move |copy: std::result::Result<_, i32>| {
            copy.and_then(|event| cl3::event::release_event(event)).and(queue::finish(own)).unwrap()
        };
        let upload = move |data: &[u8]| {
            finish(queue::enqueue_write_buffer(
                own,
                block,
                CL_BLOCKING,
                0,
                data.len(),
                data.as_ptr().cast(),
                0,
                ptr::null(),
            ))
        };
        let download = move |data: &mut [u8]| {
            finish(queue::enqueue_read_buffer(
                own,
                block,
                CL_BLOCKING,
                0,
                data.len(),
                data.as_mut_ptr().cast(),
                0,
                ptr::null(),
            ))
        };
        Ok(Driver { upload: Box::new(upload), download: Box::new(download) })
    }
}

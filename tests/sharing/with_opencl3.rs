use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::time::Duration;
use std::{ptr, thread};

use ndexpr::ErrorKind;
use ndexpr::prelude::*;
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, get_all_devices};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::memory::{Buffer, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::CL_BLOCKING;

use crate::slow_count;

const LEN: usize = 1000;

/// A program's context and two of its queues, the first of which the device runs on.
struct Program {
    context: Context,
    queues: [CommandQueue; 2],
    dev: Device,
}

impl Program {
    fn new() -> Self {
        // Some drivers crash when two threads are first to ask.
        static FIRST: LazyLock<opencl3::device::Device> = LazyLock::new(|| {
            let all = [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL]
                .map(|kind| get_all_devices(kind).unwrap_or_default());
            opencl3::device::Device::new(all.concat()[0])
        });
        let context = Context::from_device(&FIRST).unwrap();
        let queues = [(); 2].map(|()| CommandQueue::create_default(&context, 0).unwrap());
        Self { dev: Device::from_opencl3(&context, &queues[0]).unwrap(), context, queues }
    }

    fn buffer(&self, flags: u64) -> Buffer<f32> {
        // SAFETY: there is no host pointer.
        let mut buffer =
            unsafe { Buffer::create(&self.context, flags, LEN, ptr::null_mut()) }.unwrap();
        fill(&self.queues[0], &mut buffer, 1.0, &[]).wait().unwrap();
        buffer
    }

    /// Enqueues a fill on the second queue, which starts a while later.
    fn fill_late(&self, buffer: &mut Buffer<f32>, number: f32) {
        let gate = Event::new(create_user_event(self.context.get()).unwrap());
        fill(&self.queues[1], buffer, number, &[gate.get()]);
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(200));
            set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
        });
    }

    fn read(&self, buffer: &Buffer<f32>) -> Vec<f32> {
        let mut data = vec![0.0; buffer.size().unwrap() / 4];
        // SAFETY: the read blocks, and the lengths agree.
        unsafe { self.queues[1].enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut data, &[]) }
            .unwrap();
        data
    }
}

fn fill(
    queue: &CommandQueue,
    buffer: &mut Buffer<f32>,
    number: f32,
    after: &[opencl3::types::cl_event],
) -> Event {
    // SAFETY: every buffer here has so many elements.
    unsafe { queue.enqueue_fill_buffer(buffer, &[number], 0, 4 * LEN, after) }.unwrap()
}

#[test]
fn a_buffer_comes_in_and_goes_back_in_order() -> ndexpr::Result<()> {
    let program = Program::new();
    let (dev, queue, mut buffer) =
        (&program.dev, &program.queues[1], program.buffer(CL_MEM_READ_WRITE));
    let (own, warm) = (buffer.get(), Array::<f32>::ones(dev, [LEN]).eval()?);
    let count = slow_count(dev, LEN).eval()?;
    drop(((warm + &count).eval()?, count));
    program.fill_late(&mut buffer, 5.0);
    let (back, stats) = dev.measure(|| -> ndexpr::Result<_> {
        let sum = Array::from_opencl3(dev, [LEN], buffer, queue)? + slow_count(dev, LEN).eval()?;
        Ok(sum.into_opencl3(queue)?)
    });
    let back = back?;
    assert!(program.read(&back).into_iter().eq((5..).take(LEN).map(|sum| sum as f32)));
    assert_eq!((back.get(), stats.bytes_copied, dev.memory().in_use), (own, 0, 0));
    assert_eq!(back.reference_count().unwrap(), 1);
    Ok(())
}

#[test]
fn a_loan_is_in_order_and_changes_no_other_array() -> ndexpr::Result<()> {
    let program = Program::new();
    let (queue, mut x) = (&program.queues[1], slow_count(&program.dev, LEN));
    let counted = x.with_opencl3(queue, |buffer| program.read(buffer))?;
    assert!(counted.iter().copied().eq((0..LEN).map(|index| index as f32)));
    let (clone, reader) = (x.clone(), x.max());
    x.with_opencl3_mut(queue, |buffer| program.fill_late(buffer, 7.0))?;
    assert_eq!((x.to_vec()?, clone.to_vec()?, reader.item()?), (vec![7.0; LEN], counted, 999.0));

    let (outcome, stats) = program.dev.measure(|| {
        catch_unwind(AssertUnwindSafe(|| {
            x.with_opencl3_mut(queue, |buffer| {
                program.fill_late(buffer, 8.0);
                panic!("after the fill");
            })
        }))
    });
    assert_eq!((outcome.is_err(), stats.bytes_copied, x.to_vec()?), (true, 0, vec![8.0; LEN]));
    Ok(())
}

#[test]
fn storage_from_the_pool_goes_out_with_its_exact_size_and_can_return() -> ndexpr::Result<()> {
    let program = Program::new();
    let (dev, queue) = (&program.dev, &program.queues[1]);
    let x = Array::<f32>::full(dev, [LEN], 2.0).eval()?;
    let mut copy = x.clone().into_opencl3(queue)?;
    fill(queue, &mut copy, 3.0, &[]);
    let own = x.into_opencl3(queue)?;
    assert_eq!((dev.memory().in_use, dev.memory().pooled), (0, 0));
    assert_eq!([&own, &copy].map(|buffer| program.read(buffer)), [vec![2.0; LEN], vec![3.0; LEN]]);
    let product = Array::from_opencl3(dev, [10, 100], own, queue)?
        * Array::from_opencl3(dev, [10, 100], copy, queue)?;
    assert_eq!(program.read(&product.into_opencl3(queue)?), [6.0; LEN]);
    Ok(())
}

#[ndexpr::kernel]
fn bump(counts: &mut [u8]) {
    atomic_add(&mut counts[thread_id()], 1);
}

#[test]
fn a_narrow_atomic_never_reaches_past_a_buffer() -> ndexpr::Result<()> {
    let Program { dev, queues: [queue, _], .. } = &Program::new();
    for (len, copied) in [(3, 3), (4, 0)] {
        let buffer = Array::<u8>::ones(dev, [len]).into_opencl3(queue)?;
        let mut counts = Array::from_opencl3(dev, [len], buffer, queue)?;
        let (outcome, stats) =
            dev.measure(|| bump::launch(len, &mut counts).and_then(|()| counts.eval()));
        assert_eq!((outcome?.to_vec()?, stats.bytes_copied), (vec![2; len], copied));
    }
    Ok(())
}

#[test]
fn a_wrong_buffer_is_refused_and_handed_back() {
    let (program, other) = (Program::new(), Program::new());
    let (dev, queue) = (&program.dev, &program.queues[0]);
    let refusal = |dev: &Device, len, owner: &Program, flags, queue| {
        let refused = Array::from_opencl3(dev, [len], owner.buffer(flags), queue).unwrap_err();
        assert_eq!(owner.read(&refused.value), [1.0; LEN]);
        let text = refused.error.to_string();
        (refused.error.kind(), text["from_opencl3: ".len()..text.rfind(" (").unwrap()].to_owned())
    };
    let (plain, mismatch) = (CL_MEM_READ_WRITE, ErrorKind::DeviceMismatch);
    for (len, bytes) in [(999, 3996), (1001, 4004)] {
        let message = format!("shape [{len}] of f32 takes {bytes} bytes, but the buffer has 4000");
        assert_eq!(refusal(dev, len, &program, plain, queue), (ErrorKind::Shape, message));
    }
    assert_eq!(
        refusal(dev, LEN, &other, plain, queue),
        (mismatch, "the buffer is not in the device's context".into())
    );
    assert_eq!(
        refusal(&Device::cpu(), LEN, &program, plain, queue),
        (mismatch, "cpu is not an OpenCL device".into())
    );
    assert_eq!(refusal(dev, LEN, &program, plain, &other.queues[0]).0, mismatch);
    assert_eq!(refusal(dev, LEN, &program, CL_MEM_READ_ONLY, queue).0, ErrorKind::InvalidArgument);
    dev.set_memory_limit(3000);
    assert_eq!(refusal(dev, LEN, &program, plain, queue).0, ErrorKind::OutOfMemory);

    let refused = Array::<f32>::ones(dev, [3]).into_opencl3(&other.queues[0]).unwrap_err();
    assert_eq!((refused.error.kind(), refused.value.to_vec().unwrap()), (mismatch, vec![1.0; 3]));
    assert_eq!(
        Array::<f32>::ones(dev, [0]).into_opencl3(queue).unwrap_err().error.kind(),
        ErrorKind::Shape
    );
}

#[test]
fn a_queue_is_one_device_which_outlives_it() -> ndexpr::Result<()> {
    let (Program { context, queues, dev }, other) = (Program::new(), Program::new());
    assert_eq!([Device::from_opencl3(&context, &queues[0])?, dev.to_string().parse()?], [dev; 2]);
    assert_ne!(Device::from_opencl3(&context, &queues[1])?, dev);
    let unordered =
        CommandQueue::create_default(&context, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).unwrap();
    let kinds = [&unordered, &other.queues[0]]
        .map(|queue| Device::from_opencl3(&context, queue).unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::InvalidArgument, ErrorKind::DeviceMismatch]);
    drop((context, queues, unordered));
    assert_eq!(Array::<f32>::ones(&dev, [3]).to_vec()?, [1.0; 3]);
    Ok(())
}

#[test]
fn a_launch_that_fails_is_an_error_and_not_the_old_contents() {
    let Program { context, queues, dev } = &Program::new();
    let x = Array::<f32>::ones(dev, [LEN]).eval().unwrap();
    assert_eq!((&x * 2.0).to_vec().unwrap(), [2.0; LEN]);
    let gate = Event::new(create_user_event(context.get()).unwrap());
    // PoCL 3.1 aborts if a command fails whose event no one holds.
    // SAFETY: the event is live, and in the queue's context.
    let _barrier = unsafe { queues[0].enqueue_barrier_with_wait_list(&[gate.get()]) }.unwrap();
    let tripled = &x * 3.0;
    thread::scope(|scope| {
        // A device that is no GPU waits in `eval`.
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(500));
            set_user_event_status(gate.get(), -1).unwrap();
        });
        let _ = tripled.eval();
    });
    assert_eq!(tripled.to_vec().unwrap_err().kind(), ErrorKind::DeviceFault);
    assert_eq!(dev.synchronize().unwrap_err().kind(), ErrorKind::DeviceFault);
}

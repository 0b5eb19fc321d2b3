//! What only Rust can ask of dynamic arrays. The Python package's tests compare their functions with NumPy's.

use std::fmt::Debug;

use ndexpr::dynamic::{DType, DynArray, DynNumber, Function, SharedMemory};
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Result};

use crate::support::{on_every_device, stored};

#[test]
fn functions_mix_types_in_one_kernel() {
    on_every_device(|dev| {
        let a = DynArray::try_from(stored(dev, &[7_i8, -7]))?;
        let b = DynArray::from_bytes(dev, DType::U8, &[2], &[200, 2])?;
        let (own, stats) = dev.measure(|| {
            let sum = Function::Add.apply(&[a.into(), b.into()])?;
            Function::Remainder
                .apply(&[sum.into(), DynNumber::Int(4).into()])?
                .typed::<i16>()?
                .to_vec()
        });
        assert_eq!((own?, stats.launches), (vec![3, 3], 1));
        Ok(())
    });
}

#[test]
fn mistakes_are_named() -> Result<()> {
    #[track_caller]
    fn assert_error<T: Debug>(outcome: Result<T>, kind: ErrorKind, text: &str) {
        let error = outcome.unwrap_err();
        assert_eq!((error.kind(), error.description().as_str()), (kind, text));
    }
    let dev = &Device::cpu();
    let mut x = DynArray::full(dev, DType::U8, &[2], DynNumber::Int(1))?;
    let with = |function: Function, number| {
        function.apply(&[x.clone().into(), DynNumber::Int(number).into()])
    };
    assert_error(
        with(Function::Add, 256),
        ErrorKind::Overflow,
        "add: 256 is out of range for uint8",
    );
    let text = "sin: the operands must be 1 in number, with an array among them";
    assert_error(with(Function::Sin, 1), ErrorKind::Type, text);
    let text = "from_bytes: a bool is neither 0 nor 1";
    assert_error(
        DynArray::from_bytes(dev, DType::Bool, &[1], &[2]),
        ErrorKind::InvalidArgument,
        text,
    );
    let text = "copy_to_bytes: shape [2] of u8 takes 2 bytes, and not 3";
    assert_error(x.copy_to_bytes(&mut [0; 3]), ErrorKind::Shape, text);
    let text = "assign_slice: an array of float32 can't be written into one of uint8";
    let floats = x.cast(DType::F32)?;
    assert_error(x.assign_slice(s![..].as_ref(), floats), ErrorKind::Type, text);
    assert_eq!(x.typed::<i8>().unwrap_err().kind(), ErrorKind::Type);
    Ok(())
}

#[test]
fn shared_memory_is_written_in_place_and_never_donated() {
    on_every_device(|dev| {
        let earlier = stored(dev, &[1, 2, 3]);
        let mut own = DynArray::try_from(earlier.clone())?;
        // SAFETY: `own` is read only after the last write.
        let memory = match unsafe { SharedMemory::of(&mut own) } {
            Err(error) if dev.to_string().starts_with("opencl") => {
                assert_eq!(error.kind(), ErrorKind::Unsupported);
                return Ok(());
            }
            outcome => outcome?,
        };
        let loan = memory.lend()?;
        let mut results = [loan.array().clone(), (loan.array().typed::<i32>()? * 2).try_into()?];
        loan.settle(&mut results)?;
        drop(loan);
        memory.assign_slice(s![1..].as_ref(), stored(dev, &[9]).try_into()?)?;
        let all = [&own, &results[0], &results[1]]
            .map(|own| own.typed::<i32>().unwrap().to_vec().unwrap());
        assert_eq!(all, [[1, 9, 9], [1, 2, 3], [2, 4, 6]]);
        assert_eq!(earlier.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn a_wait_that_gives_up_loses_nothing() {
    on_every_device(|dev| {
        let total = Array::<i64>::arange(dev, 1 << 22).cumsum(0).eval()?.index_axis(0, -1);
        dev.wait_while(|| false)?;
        assert!(dev.wait_while(|| true)?);
        assert_eq!(total.item()?, (1 << 43) - (1 << 21));
        Ok(())
    });
}

//! The bandwidth of one multiplication through each kind of view, beside the same without a view.
//! `NDEXPR_DEVICE` chooses the device. The suite checks these views' results.

mod support;

use ndexpr::half::f16;
use ndexpr::ndarray::SliceInfoElem;
use ndexpr::prelude::*;
use support::{Contender, race};

const SIDE: usize = 16384;

fn main() -> ndexpr::Result<()> {
    let dev = Device::auto()?;
    let side = if dev == Device::cpu() { SIDE / 2 } else { SIDE };
    let (wide, narrow) = (bandwidths::<f32>(&dev, side)?, bandwidths::<f16>(&dev, side)?);
    println!("{dev:?}, {side}² elements\n| view                   | f32 GB/s | f16 GB/s |");
    for ((name, wide), (_, narrow)) in wide.into_iter().zip(narrow) {
        println!("| {name:22} | {wide:8.1} | {narrow:8.1} |");
    }
    Ok(())
}

fn bandwidths<T: Real>(dev: &Device, side: usize) -> ndexpr::Result<Vec<(&'static str, f64)>> {
    let m = Array::<T>::uniform(dev, [side, side], 1).eval()?;
    let order = (Array::<u64>::arange(dev, side) * 7919 % side as u64).eval()?;
    let finish = &|| dev.synchronize().unwrap();
    let bytes = (2 * m.len() * size_of::<T>()) as f64;
    let bandwidth = |call: &mut dyn FnMut()| bytes / 1e9 / race([Contender { call, finish }])[0];
    let read =
        |view: &dyn Fn() -> Array<T>| bandwidth(&mut || drop((view() * 2.0).eval().unwrap()));
    let (inner, half) = (s![1..side - 1, 1..side - 1], side / 2);
    let write = |shape: &[usize], part: &[SliceInfoElem]| {
        let mut written = m.reshape(shape);
        bandwidth(&mut || {
            written.slice_mut(part).update(|old| old * -1.0).unwrap();
            // Otherwise several updates would share a pass over memory.
            ndexpr::eval(&written).unwrap();
        })
    };
    Ok(vec![
        ("none", read(&|| m.clone())),
        ("offset by one", read(&|| m.flatten().slice(s![1..]))),
        ("inner block", read(&|| m.slice(inner))),
        ("reversed rows", read(&|| m.slice(s![.., ..;-1]))),
        ("transposed", read(&|| m.t())),
        ("rolled rows", read(&|| m.roll(1, 3))),
        ("rolled columns", read(&|| m.roll(0, 3))),
        ("padded", read(&|| m.pad([(1, 1), (1, 1)], 0.0))),
        (
            "halves swapped",
            read(&|| Array::concatenate(0, &[m.slice(s![half.., ..]), m.slice(s![..half, ..])])),
        ),
        ("taken rows", read(&|| m.take(0, &order))),
        ("inner block, written", write(&[side, side], inner.as_ref())),
        ("offset by 16, written", write(&[side * side], s![16..].as_ref())),
        ("offset by one, written", write(&[side * side], s![1..].as_ref())),
    ])
}

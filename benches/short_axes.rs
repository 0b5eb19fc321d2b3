//! The time for each element of a reduction over a short axis, between element-wise work, at lengths
//! on both sides of the longest that is unrolled. `NDEXPR_DEVICE` chooses the device.

mod support;

use ndexpr::half::f16;
use ndexpr::prelude::*;
use support::{Contender, race};

const LENGTHS: [usize; 9] = [2, 3, 4, 9, 17, 32, 33, 64, 129];

type Reduction<T> = fn(&Array<T>, i32) -> Array<T>;

fn main() -> ndexpr::Result<()> {
    let dev = Device::auto()?;
    let lengths = LENGTHS.map(|length| format!(" {length:6} |")).concat();
    println!("{dev:?}, picoseconds for each element\n| reduction | axis  | then       |{lengths}");
    rows::<f32>(&dev, "sum", |x, axis| x.sum_axis(Keep(axis)))?;
    rows::<f32>(&dev, "var", |x, axis| x.var_axis(Keep(axis), 0))?;
    rows::<f32>(&dev, "argmax", |x, axis| x.argmax_axis(Keep(axis)).cast())?;
    rows::<f16>(&dev, "max, f16", |x, axis| x.max_axis(Keep(axis)))
}

fn rows<T: Real>(dev: &Device, name: &str, reduce: Reduction<T>) -> ndexpr::Result<()> {
    let count = if *dev == Device::cpu() { 1 << 23 } else { 1 << 27 };
    for (axis, place) in [(1, "last"), (0, "first")] {
        for is_broadcast in [true, false] {
            let then = if is_broadcast { "broadcast" } else { "reduced" };
            print!("| {name:9} | {place:5} | {then:10} |");
            for length in LENGTHS {
                let mut shape = [count / length; 2];
                shape[axis as usize] = length;
                let x = Array::<T>::uniform(dev, shape, 1).eval()?;
                let call = &mut || {
                    let reduced = reduce(&(&x * 2.0), axis) + 1.0;
                    let result = if is_broadcast { &x / reduced } else { reduced.max() };
                    result.eval().unwrap();
                };
                let [seconds] = race([Contender { call, finish: &|| dev.synchronize().unwrap() }]);
                print!(" {:6.1} |", seconds * 1e12 / x.len() as f64);
            }
            println!();
        }
    }
    Ok(())
}

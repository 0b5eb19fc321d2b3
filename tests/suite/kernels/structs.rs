//! Arrays of users' structs.

use ndexpr::half::bf16;
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, Plain};

use crate::support::{assert_fails, on_every_device};

/// Declared before its parts, and with padding after most of them.
#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
pub struct Body {
    is_alive: bool,
    mass: f64,
    trail: [Point; 2],
    charge: bf16,
    hits: u32,
    kind: i8,
}

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
pub struct Point {
    tag: u8,
    at: [f32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
pub struct Census {
    count: u32,
    mass: f64,
    kinds: [i64; 3],
    drift: f32,
}

pub fn bodies(count: usize) -> Vec<Body> {
    let body = |n: usize| Body {
        is_alive: !n.is_multiple_of(5),
        mass: n as f64 / 4.0,
        trail: [0, 1].map(|age| Point { tag: n as u8 ^ age, at: [n as f32, -f32::from(age)] }),
        charge: bf16::from_f32((n % 7) as f32),
        hits: 9,
        kind: (n % 3) as i8,
    };
    (0..count).map(body).collect()
}

#[ndexpr::function]
fn moved(point: Point, by: [f32; 2]) -> Point {
    Point { at: [point.at[0] + by[0], point.at[1] + by[1]], ..point }
}

#[ndexpr::kernel]
pub fn advance(bodies: &mut [Body], census: &mut [Census], wind: [f32; 2]) {
    let i = thread_id();
    let body = bodies[i];
    if !body.is_alive {
        return;
    }
    bodies[i] =
        Body { trail: [moved(body.trail[0], wind), body.trail[0]], charge: -body.charge, ..body };
    bodies[i].trail[i % 2].tag += 1;
    bodies[i].hits += bodies[i].trail.len() as u32;
    atomic_add(&mut census[0].count, 1);
    atomic_add(&mut census[0].mass, body.mass);
    atomic_add(&mut census[0].kinds[body.kind as usize], -2);
    atomic_add(&mut census[0].drift, wind[0]);
}

#[test]
fn nested_structs_have_one_layout_on_host_and_device() {
    let (before, mut census) =
        (bodies(600), Census { count: 0, mass: 0.0, kinds: [0; 3], drift: 0.0 });
    let mut expected = before.clone();
    for (i, body) in expected.iter_mut().enumerate().filter(|(_, body)| body.is_alive) {
        body.trail = [moved(body.trail[0], [0.5, 2.0]), body.trail[0]];
        body.trail[i % 2].tag = body.trail[i % 2].tag.wrapping_add(1);
        (body.charge, body.hits) = (-body.charge, 11);
        census = Census {
            count: census.count + 1,
            mass: census.mass + body.mass,
            drift: census.drift + 0.5,
            ..census
        };
        census.kinds[body.kind as usize] -= 2;
    }
    on_every_device(|dev| {
        let (mut bodies, mut counted) =
            (Array::from_slice(dev, [20, 30], &before)?, Array::zeros(dev, []));
        let original = bodies.clone();
        advance::launch(600, &mut bodies, &mut counted, [0.5, 2.0])?;
        assert_eq!((bodies.shape(), bodies.len()), (&[20, 30][..], 600));
        assert_eq!((bodies.to_vec()?, counted.item()?), (expected.clone(), census));
        assert_eq!(original.to_device(&Device::cpu())?.to_ndarray()?.as_slice(), Some(&before[..]));
        Ok(())
    });
}

#[test]
fn a_field_flows_into_expressions_and_keeps_its_value() {
    on_every_device(|dev| {
        let mut bodies = Array::from_vec(dev, [2, 3], bodies(6))?;
        let (x, stats) = dev.measure(|| bodies.field(|body| &body.trail[0].at[0]));
        assert_eq!(stats, Default::default());
        advance::launch(6, &mut bodies, &mut Array::zeros(dev, [1]), [0.5, 0.0])?;
        assert_eq!(x?.sum_axis(1).to_vec()?, [3.0, 12.0]);
        assert_eq!(bodies.field(|body| &body.trail[0].at[0])?.sum_axis(1).to_vec()?, [4.0, 13.0]);
        let is_alive = bodies.field(|body| &body.is_alive)?;
        assert_eq!(is_alive.select(bodies.field(|body| &body.mass)?, 0.0).sum().item()?, 2.5);
        Ok(())
    });
}

#[test]
fn mistakes_speak_of_structs_and_not_of_their_words() {
    let dev = Device::cpu();
    let points = Array::<Point>::zeros(&dev, [3]);
    assert_eq!(format!("{points:?}"), "Array<Point>([3] on cpu, pending)");
    assert_fails(points.item(), ErrorKind::Shape, "item: shape [3] has 3 elements, not one");
    let message = "from_slice: shape [3] has 3 elements, but the host's data has 2";
    assert_fails(Array::from_slice(&dev, [3], &bodies(2)), ErrorKind::Shape, message);
    let message = "field: the closure gives no part of a Point";
    assert_fails(points.field(|_| &1.0_f32), ErrorKind::InvalidArgument, message);
    let as_signed: fn(&Point) -> &i8 = |point| bytemuck::cast_ref(&point.tag);
    assert_fails(points.field(as_signed), ErrorKind::InvalidArgument, message);
}

/// More than a thread's stack.
#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Field {
    is_set: bool,
    cells: [f32; 3_000_000],
}

#[ndexpr::kernel]
fn mark(fields: &mut [Field], last: &mut [f32]) {
    fields[1].cells[thread_id()] = thread_id() as f32;
    fields[1].is_set = true;
    last[0] = fields[0].cells.len() as f32;
}

#[test]
fn a_struct_may_be_large() {
    on_every_device(|dev| {
        let (mut fields, mut last) = (Array::<Field>::zeros(dev, [2]), Array::zeros(dev, [1]));
        mark::launch(10, &mut fields, &mut last)?;
        let fields = fields.to_device(&Device::cpu())?;
        assert_eq!(fields.field(|own| &own.cells[9])?.to_vec()?, [0.0, 9.0]);
        assert_eq!(
            (fields.field(|own| &own.is_set)?.to_vec()?, last.item()?),
            (vec![false, true], 3e6)
        );
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
#[repr(C)]
struct Pair {
    left: f32,
    right: f32,
}

#[ndexpr::function]
fn pair(left: f32, right: f32) -> Pair {
    Pair { left, right }
}

#[ndexpr::kernel]
fn copy_and_overwrite(out: &mut [[Pair; 4]], x: [f32; 4]) {
    let mut pairs = [pair(0.0, 0.0); 4];
    for iteration in 0..2 {
        pairs[iteration] = pair(x[iteration], x[iteration + 2]);
    }
    let mut own = Pair { left: x[3], right: x[2] };
    pairs[2] = own;
    own.left = x[1];
    own.right = x[0];
    pairs[3] = own;
    out[0] = pairs;
}

#[test]
fn a_copy_keeps_what_is_overwritten_after_it() {
    on_every_device(|dev| {
        let mut out = Array::<[Pair; 4]>::zeros(dev, [1]);
        copy_and_overwrite::launch(1, &mut out, [1.0, 2.0, 3.0, 4.0])?;
        let expected = [pair(1.0, 3.0), pair(2.0, 4.0), pair(4.0, 3.0), pair(2.0, 1.0)];
        assert_eq!(out.to_vec()?, [expected]);
        Ok(())
    });
}

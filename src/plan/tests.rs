//! The planner alone: these tests build trees by hand, and open no device.

use super::{BufferRef, Cut, Held, Hold, Home, Plan, Reason, Request, plan};
use crate::ir::{AccessId, DType, Id, Limits, Op, Precision, Reducer, Shape};
use crate::tree::{Node, NodeId, NodeKind, ReducedAxes, View};

const F32: DType = DType::F32;

/// Each method adds one node of `f32`.
impl Request {
    fn shape(&self, id: NodeId) -> Shape {
        self.tree.shapes(&self.inputs, &self.views)[id].clone()
    }

    fn input(&mut self, shape: &[usize]) -> NodeId {
        self.inputs.push(Shape::new(shape).unwrap());
        self.tree.push(Node::new(NodeKind::Input, F32, self.inputs.len() - 1, &[]))
    }

    fn apply(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        self.tree.push(Node::apply(op, F32, operands))
    }

    fn slice(&mut self, operand: NodeId, start: isize, end: isize) -> NodeId {
        let view = View::slice_axis(&self.shape(operand), 0, (start..end).into()).unwrap();
        self.views.push(view.into());
        self.tree.push(Node::new(NodeKind::View, F32, self.views.len() - 1, &[operand]))
    }

    fn update(&mut self, base: NodeId, start: isize, source: NodeId) -> NodeId {
        let (shape, length) = (self.shape(base), self.shape(source)[0] as isize);
        let region = View::slice_axis(&shape, 0, (start..start + length).into()).unwrap();
        self.views.push(View::update(&shape, region, None).into());
        self.tree.push(Node::new(NodeKind::View, F32, self.views.len() - 1, &[base, source]))
    }

    fn donated_input(&mut self, shape: &[usize]) -> NodeId {
        let input = self.input(shape);
        self.donated.push(input);
        input
    }

    /// The reduced axis stays, with length 1.
    fn reduce(&mut self, reducer: Reducer, operand: NodeId, axis: i128) -> NodeId {
        let axes = ReducedAxes::new(&self.shape(operand), &[axis]).unwrap().staying();
        self.tree.push(Node::new(NodeKind::Reduce(reducer), F32, axes.slot(), &[operand]))
    }

    fn matmul(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.tree.push(Node::new(NodeKind::Matmul(Precision::Full), F32, 0, &[a, b]))
    }

    fn softmax(&mut self, x: NodeId) -> NodeId {
        let largest = self.reduce(Reducer::Max, x, 1);
        let shifted = self.apply(Op::Sub, &[x, largest]);
        let weights = self.apply(Op::Exp, &[shifted]);
        let total = self.reduce(Reducer::Sum, weights, 1);
        self.apply(Op::Div, &[weights, total])
    }
}

/// The request for the node that `build` returns, and its plan.
fn planned(limits: Limits, build: impl FnOnce(&mut Request) -> NodeId) -> (Request, Plan) {
    let mut request = Request::default();
    let result = build(&mut request);
    request.asked.push(result);
    let plan = plan(&request, &limits);
    (request, plan)
}

/// Why each kernel ends.
fn cuts(limits: Limits, build: impl FnOnce(&mut Request) -> NodeId) -> Vec<Cut> {
    planned(limits, build).1.launches.iter().map(|launch| launch.cut).collect()
}

fn softmax_of(shape: [usize; 2]) -> impl FnOnce(&mut Request) -> NodeId {
    move |request| {
        let x = request.input(&shape);
        request.softmax(x)
    }
}

#[test]
fn a_softmax_is_one_kernel_unless_its_rows_are_few_and_long() {
    assert_eq!(cuts(Limits::PORTABLE, softmax_of([100, 1000])), [Cut::Finished]);
    let expected = [Cut::LongRows, Cut::LongRows, Cut::Finished];
    assert_eq!(cuts(Limits::PORTABLE, softmax_of([2, 1 << 20])), expected);
}

#[test]
fn without_fusion_each_operation_is_a_kernel() {
    let unfused = cuts(Limits { fuses: false, ..Limits::PORTABLE }, softmax_of([100, 1000]));
    assert_eq!(unfused, [&[Cut::FusionOff; 4][..], &[Cut::Finished]].concat());
}

#[test]
fn work_that_four_slices_read_is_stored_only_if_it_is_costly() {
    for (op, expected) in
        [(Op::Neg, &[Cut::Finished][..]), (Op::Sin, &[Cut::SeveralViews, Cut::Finished])]
    {
        let found = cuts(Limits::PORTABLE, |request| {
            let x = request.input(&[1 << 26]);
            let y = request.apply(op, &[x]);
            let ends = [0, 1, 2, 3].map(|start| request.slice(y, start, start - 4));
            ends.into_iter().reduce(|sum, end| request.apply(Op::Add, &[sum, end])).unwrap()
        });
        assert_eq!(found, expected, "{op:?}");
    }
}

#[test]
fn a_matmul_fuses_the_work_after_it_and_not_the_work_before() {
    let found = cuts(Limits::PORTABLE, |request| {
        let (a, b) = (request.input(&[64, 32]), request.input(&[32, 48]));
        let a = request.apply(Op::Exp, &[a]);
        let product = request.matmul(a, b);
        request.apply(Op::Tanh, &[product])
    });
    assert_eq!(found, [Cut::MatmulOperand, Cut::Finished]);
}

#[test]
fn no_kernel_has_more_arguments_than_the_device_takes() {
    let (_, plan) = planned(Limits { max_arguments: 16, ..Limits::PORTABLE }, |request| {
        let inputs = Vec::from_iter((0..40).map(|_| request.input(&[10])));
        inputs.into_iter().reduce(|sum, term| request.apply(Op::Add, &[sum, term])).unwrap()
    });
    assert_eq!(plan.launches[0].cut, Cut::TooManyArguments);
    assert!(plan.launches.iter().all(|launch| launch.loads.len() + launch.stores.len() < 16));
}

#[test]
fn only_an_input_that_is_read_in_step_is_overwritten() {
    for (start, is_overwritten) in [(0, true), (1, false)] {
        let (_, plan) = planned(Limits::PORTABLE, |request| {
            let x = request.donated_input(&[10]);
            let first = request.slice(x, 0, 1);
            request.apply(Op::Add, &[x, [x, first][start]])
        });
        let home = plan.memory.home(plan.results[0].buffer.unwrap());
        assert_eq!(home == Home::Input(0), is_overwritten);
    }
}

#[test]
fn a_write_copies_its_source_only_if_that_overlaps_the_region() {
    for (start, copied_bytes) in [(1, 4 * 20), (50, 0)] {
        let (_, plan) = planned(Limits::PORTABLE, |request| {
            let target = request.donated_input(&[100]);
            let source = request.slice(target, start, start + 20);
            request.update(target, 0, source)
        });
        assert_eq!(
            (plan.copied_bytes, plan.results[0].buffer),
            (copied_bytes, Some(BufferRef::Input(0)))
        );
    }
}

#[test]
fn a_reader_of_the_old_elements_runs_before_the_write() {
    let (_, plan) = planned(Limits::PORTABLE, |request| {
        let (target, source) = (request.donated_input(&[100]), request.input(&[20]));
        let written = request.update(target, 0, source);
        request.asked.push(written);
        request.reduce(Reducer::Sum, target, 0)
    });
    assert_eq!((plan.launches.len(), plan.memory.first_overwrite), (2, Some(1)));
}

#[test]
fn a_held_node_is_stored_once_that_pays_or_frees_its_input() {
    let cases = [
        (false, false, None),
        (true, false, Some(Reason::Paid)),
        (false, true, Some(Reason::Frees)),
    ];
    for (has_paid, is_donated, expected) in cases {
        let (_, plan) = planned(Limits::PORTABLE, |request| {
            let x = if is_donated { request.donated_input(&[100]) } else { request.input(&[100]) };
            let node = request.apply(Op::Sin, &[x]);
            request.held.push(Held { node, hold: Hold::Unknown, has_paid });
            request.apply(Op::Neg, &[node])
        });
        assert_eq!((plan.results.len() == 2).then(|| plan.results[0].reason), expected);
    }
}

#[test]
fn the_verifier_names_what_is_wrong_with_a_plan() {
    let verdict = |damage: fn(&mut Plan)| {
        let unfused = Limits { fuses: false, ..Limits::PORTABLE };
        let (request, mut plan) = planned(unfused, softmax_of([4, 8]));
        damage(&mut plan);
        plan.verify(&request).unwrap_err()
    };
    assert_eq!(
        verdict(|plan| plan.launches.swap(0, 1)),
        "launch 0: input 1 is not there, or has another type"
    );
    assert_eq!(
        verdict(|plan| plan.launches[0].sizes.strides[AccessId::at(0)].offset += 1),
        "launch 0: access 0 spans 1..=32 of 32 elements"
    );
    assert_eq!(
        verdict(|plan| plan.launches[2].stores[0] = BufferRef::Input(0)),
        "launch 2: it overwrites an input that is not donated"
    );
    assert_eq!(verdict(|plan| drop(plan.launches.pop())), "node 5 has no buffer");
}

//! Checks routines against the precompiled loops, and their machine code against a decoder.

use fastrand::Rng;
use iced_x86::{
    CpuidFeature, Decoder, DecoderOptions, FlowControl, Formatter, IntelFormatter, Mnemonic,
    Register,
};
use ndexpr_simd::Isa;

use super::super::program::CpuProgram;
use super::super::run::{Traffic, Writing};
use super::super::steps::Step;
use super::{Body, Draft, Routine, Source};
use crate::backend::{Bindings, Handle};
use crate::ir::*;

const TYPES: [DType; 6] = [DType::F32, DType::F64, DType::C32, DType::C64, DType::I32, DType::U64];
const SPECIAL: [f64; 10] =
    [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 1e-40, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// A random element-wise kernel, with sizes and data for it.
struct Case {
    random: Rng,
    builder: KernelBuilder,
    values: Vec<(ValueId, DType)>,
    sizes: LaunchSizes,
    numbers: Vec<Scalar>,
    /// Inputs and outputs, as words of four bytes.
    buffers: Vec<(DType, Vec<u32>)>,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed).fork();
        let mut extents = Vec::from_iter((0..random.usize(0..3)).map(|_| random.usize(1..7)));
        let longest = random.choice([4, 40, 40, 300]).unwrap();
        extents.push(random.usize(1..=longest));
        extents[0] *= random.choice([1, 1, 1, 1, 1, 1, 1, 2000 / longest / 4 + 1]).unwrap();
        let sizes = LaunchSizes {
            count: extents.iter().product(),
            extents,
            reduce_length: 1,
            depth: 0,
            ..Default::default()
        };
        let (builder, values, numbers, buffers, inputs, outputs) = Default::default();
        let mut case = Self { random, builder, values, sizes, numbers, buffers, inputs, outputs };

        let main = case.random.choice(TYPES).unwrap();
        let most = case.random.choice([3, 8, 8, 30, 120]).unwrap();
        for _ in 0..case.random.usize(1..=most) {
            let dtype =
                if case.random.u8(..12) == 0 { case.random.choice(TYPES).unwrap() } else { main };
            let value = case.operation(dtype);
            case.values.push((value, dtype));
        }
        let stored = case.random.usize(1..=case.values.len().min(most / 3));
        for number in 0..stored {
            let index = if number == 0 {
                case.values.len() - 1
            } else {
                case.random.usize(..case.values.len())
            };
            case.store(case.values[index]);
        }
        case
    }

    fn word_pair(&mut self, dtype: DType) -> u64 {
        let number = match self.random.u8(..8) {
            0 => self.random.choice(SPECIAL).unwrap(),
            _ => self.random.f64() * 8.0 - 4.0,
        };
        match dtype.part() {
            DType::F32 => (number as f32).to_bits().into(),
            DType::F64 => number.to_bits(),
            _ => self.random.u64(..) >> (64 - dtype.bits()),
        }
    }

    /// A new access and a buffer that it fits. A load may repeat elements.
    fn array(&mut self, dtype: DType, is_load: bool) -> (AccessId, usize) {
        let (extents, is_plain) = (self.sizes.extents.clone(), self.random.bool());
        let (mut span, mut strides, mut offset) =
            (1, vec![0; extents.len()], self.random.i64(0..20));
        for axis in (0..extents.len()).rev() {
            let other = if axis + 1 == extents.len() { self.random.i64(2..=9) } else { 1 };
            let other = if self.random.bool() { other } else { -other };
            let choices = if is_plain {
                &[1][..]
            } else {
                &[0, 0, 1, 1, 1, 1, 1, 1, 2, 3, -1, other][if is_load { 0 } else { 2 }..]
            };
            strides[axis] = span * self.random.choice(choices).unwrap();
            offset += (extents[axis] as i64 - 1) * (-strides[axis]).max(0);
            span = span.max(strides[axis].abs() * extents[axis] as i64)
                + if is_plain { 0 } else { self.random.i64(0..2) };
        }
        let mut words = Vec::new();
        let samples = [(); 61].map(|()| self.word_pair(dtype));
        for index in 0..(span as usize + 40) * dtype.size() / dtype.part().size() {
            let bits = samples[index % samples.len()];
            words.extend(&[bits as u32, (bits >> 32) as u32][..dtype.part().size() / 4]);
        }
        self.buffers.push((dtype, words));
        let axes = strides.iter().copied().map(StrideClass::of).collect();
        self.sizes.strides.push(Strides::new(offset, strides, Vec::new(), &extents));
        (self.builder.access(Access::Strided { axes, terms: Vec::new() }), self.buffers.len() - 1)
    }

    fn load(&mut self, dtype: DType, (access, buffer): (AccessId, usize)) -> ValueId {
        self.inputs.push(buffer);
        let slot = self.builder.input(dtype);
        self.builder.define(dtype, Definition::Load { slot, access, guard: None })
    }

    fn leaf(&mut self, dtype: DType) -> ValueId {
        if self.random.u8(..3) == 0 && !dtype.is_complex() {
            let (slot, bits) = (NumberId::at(self.numbers.len()), self.word_pair(dtype));
            self.numbers.push(Scalar { dtype, bits });
            return self.builder.define(dtype, Definition::Number { slot });
        }
        let array = self.array(dtype, true);
        self.load(dtype, array)
    }

    fn operand(&mut self, dtype: DType) -> ValueId {
        let known =
            Vec::from_iter(self.values.iter().filter(|own| own.1 == dtype).map(|own| own.0));
        match self.random.u8(..5) {
            0 | 1 if !known.is_empty() => known[known.len() - 1],
            2 | 3 if !known.is_empty() => self.random.choice(known).unwrap(),
            _ => {
                let leaf = self.leaf(dtype);
                self.values.insert(0, (leaf, dtype));
                leaf
            }
        }
    }

    fn operation(&mut self, dtype: DType) -> ValueId {
        use Op::*;
        let ops: &[Op] = match dtype {
            _ if dtype.is_complex() => {
                &[Add, Sub, Mul, MulAdd, Neg, Conj, Scale, Unscale, ScaleAdd, Div, Select]
            }
            _ if dtype.is_float() => &[
                Add,
                Add,
                Sub,
                Sub,
                Mul,
                Mul,
                Div,
                MulAdd,
                MulAdd,
                Neg,
                Abs,
                Sqrt,
                Recip,
                Rsqrt,
                Copysign,
                Maximum,
                Minimum,
                Floor,
                Ceil,
                Trunc,
                RoundTiesEven,
                Select,
                Select,
                Tanh,
                Cast,
            ],
            _ => &[Add, Sub, And, Or, Xor, Mul, Select, Cast],
        };
        let (op, real) = (
            *self.random.choice(ops).unwrap(),
            self.random.choice([DType::F32, DType::F64]).unwrap(),
        );
        let operand = |index| match (op, index) {
            (Select, 0) => {
                let op = self
                    .random
                    .choice([
                        Equal,
                        NotEqual,
                        Less,
                        LessEqual,
                        Greater,
                        GreaterEqual,
                        IsNan,
                        IsFinite,
                    ])
                    .unwrap();
                let compared = Vec::from_iter((0..op.arity()).map(|_| self.operand(real)));
                self.builder.apply(op, DType::Bool, &compared)
            }
            (Cast, _) => self.operand(real),
            (Scale | Unscale | ScaleAdd, 1) => self.operand(dtype.part()),
            // The sign of a computed NaN is free.
            (Copysign, 1) => self.leaf(dtype),
            _ => self.operand(dtype),
        };
        let operands = Vec::from_iter((0..op.arity()).map(operand));
        self.builder.apply(op, dtype, &operands)
    }

    /// Some stores update their output in place.
    fn store(&mut self, (mut value, dtype): (ValueId, DType)) {
        let array @ (access, buffer) = self.array(dtype, false);
        if self.random.u8(..4) == 0 {
            let old = self.load(dtype, array);
            value = self.builder.apply(Op::Add, dtype, &[old, value]);
        }
        self.outputs.push(buffer);
        self.builder.store(Store { value, access, guard: None });
    }

    /// All the buffers after a launch, with every NaN made the same.
    fn run(&self, program: &CpuProgram, (is_large, writing): (bool, Writing)) -> Vec<Vec<u64>> {
        let pairs = |words: &[u32]| {
            Vec::from_iter(
                words.chunks(2).map(|own| u64::from(own[0]) | u64::from(own[own.len() - 1]) << 32),
            )
        };
        let mut buffers = Vec::from_iter(self.buffers.iter().map(|(_, words)| pairs(words)));
        let blocks =
            Vec::from_iter(buffers.iter_mut().map(|own| Handle::of_host(own.as_mut_ptr().cast())));
        let bindings = Bindings {
            outputs: self.outputs.iter().map(|&own| blocks[own]).collect(),
            inputs: self.inputs.iter().map(|&own| blocks[own]).collect(),
            numbers: self.numbers.iter().copied().collect(),
            ..Bindings::default()
        };
        // SAFETY: each buffer fits its access, and an output is loaded only where it is stored.
        unsafe {
            program.run_shared(
                &self.sizes,
                &bindings,
                0..self.sizes.count,
                Traffic { is_large, writing, lookahead: 0 },
            )
        };
        let narrow =
            |bits: u32| u64::from(if f32::from_bits(bits).is_nan() { u32::MAX } else { bits });
        for (buffer, (dtype, _)) in buffers.iter_mut().zip(&self.buffers) {
            for bits in buffer {
                match dtype.part() {
                    DType::F32 => *bits = narrow(*bits as u32) | narrow((*bits >> 32) as u32) << 32,
                    DType::F64 if f64::from_bits(*bits).is_nan() => *bits = u64::MAX,
                    _ => {}
                }
            }
        }
        buffers
    }
}

/// The text of a routine, up to the kind of instruction that ends it. Every instruction must be valid for these vectors, and every jump must land on one.
fn decoded(
    code: &[u8],
    (Routine(start), end): (Routine, FlowControl),
    vector_bytes: usize,
) -> Vec<String> {
    use CpuidFeature::*;
    let (mut decoder, mut all) =
        (Decoder::with_ip(64, &code[start..], start as u64, DecoderOptions::NONE), Vec::new());
    while all.last().is_none_or(|last: &iced_x86::Instruction| last.flow_control() != end) {
        all.push(decoder.decode());
        assert!(!all[all.len() - 1].is_invalid(), "at {}", decoder.ip());
    }
    let vectors: &[_] = if vector_bytes == 64 { &[AVX512F, AVX512DQ] } else { &[AVX2, FMA] };
    let text_of = |own: &iced_x86::Instruction| {
        let mut text = String::new();
        IntelFormatter::new().format(own, &mut text);
        let is_allowed =
            |feature| vectors.contains(feature) || [X64, CMOV, SSE, AVX].contains(feature);
        assert!(own.cpuid_features().iter().all(is_allowed), "{text}");
        assert!(
            own.near_branch_target() == 0
                || all.iter().any(|to| to.ip() == own.near_branch_target()),
            "{text}"
        );
        match own.memory_base() {
            Register::RIP => assert!(own.memory_displacement64() < start as u64, "{text}"),
            base => assert!(![Register::RSP, Register::R12].contains(&base), "{text}"),
        }
        text
    };
    // A routine restores each register that its caller counts on, if it names it at all.
    let registers_of = |mnemonic| {
        Vec::from_iter(
            all.iter().filter(|own| own.mnemonic() == mnemonic).map(|own| own.op0_register()),
        )
    };
    let (pushed, popped) = (registers_of(Mnemonic::Push), registers_of(Mnemonic::Pop));
    assert!(pushed.iter().eq(popped.iter().rev()));
    let kept =
        [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];
    for register in all.iter().flat_map(|own| [own.op0_register(), own.memory_base()]) {
        assert!(!kept.contains(&register) || pushed.contains(&register), "{register:?}");
    }
    all.iter().map(text_of).collect()
}

fn random_kernels_agree(seeds: std::ops::Range<u64>) {
    let (isas, mut routines) = (Isa::supported(), 0);
    for seed in seeds.clone() {
        let mut case = Case::new(seed);
        let rank = case.sizes.extents.len();
        let kernel = std::mem::take(&mut case.builder).finish(rank, rank);
        let is_in_place = case.outputs.iter().any(|own| case.inputs.contains(own));
        let traffic = match (case.random.bool(), is_in_place) {
            (is_large, true) => (is_large, Writing::AfterAllLoads),
            (true, false) => (true, Writing::Streamed),
            (false, false) => (false, Writing::Direct),
        };
        let expected =
            case.run(&CpuProgram::for_isa(&kernel, isas[0]), (false, Writing::AfterAllLoads));
        for &isa in &isas[usize::from(isas.len() > 1)..] {
            let program = CpuProgram::for_isa(&kernel, isa);
            assert!(case.run(&program, traffic) == expected, "seed {seed} on {isa:?}");
            let steps = program.first_translation();
            for call in steps.body.iter().filter_map(Step::as_call) {
                decoded(
                    &steps.code.as_ref().unwrap().0,
                    (call.routine, FlowControl::UnconditionalBranch),
                    isa.avx_bytes().unwrap(),
                );
                routines += 1;
            }
        }
    }
    assert!(routines >= seeds.count() * (isas.len() - 1), "only {routines} routines");
}

#[test]
fn routines_give_the_bits_of_the_loops() {
    random_kernels_agree(0..2000);
}

#[test]
#[ignore = "takes a minute or two"]
fn a_hundred_thousand_kernels_give_the_bits_of_the_loops() {
    random_kernels_agree(2000..102_000);
}

#[test]
fn a_streamed_triad_is_this_code() {
    let mut body = Body::default();
    let [a, b] = [0, 1].map(|entry| body.load(entry, Source::Runs { prefetches: entry == 0 }));
    let factor = body.load(2, Source::Uniform(8));
    let sum = body.apply(Op::MulAdd, DType::F64, &[b, factor, a]).unwrap();
    body.store(3, sum, true);
    let listing = |vector_bytes| {
        let mut draft = Draft::new(vector_bytes);
        let (routine, _) = draft.add(&body, 4);
        decoded(&draft.0.bytes, (routine, FlowControl::UnconditionalBranch), vector_bytes)
            .join("\n")
    };
    insta::assert_snapshot!([32, 64].map(listing).join("\n\n"));
}

#[test]
fn a_sum_of_each_type_decodes_with_one_accumulation_for_each_vector() {
    for (dtype, vector_bytes) in TYPES[..4].iter().flat_map(|&dtype| [(dtype, 32), (dtype, 64)]) {
        let (mut body, mut draft) = (Body::default(), Draft::new(vector_bytes));
        let operands = [0, 1].map(|entry| body.load(entry, Source::Runs { prefetches: true }));
        body.accumulate(dtype, &operands);
        let (routine, _) = draft.add(&body, 3);
        let text = decoded(&draft.0.bytes, (routine, FlowControl::Return), vector_bytes);
        let count = text.iter().filter(|line| line.starts_with("vfmadd231")).count();
        assert_eq!(count, 256 / vector_bytes * (dtype.size() / dtype.part().size()), "{text:#?}");
    }
}

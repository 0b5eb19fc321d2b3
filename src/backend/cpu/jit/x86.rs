//! Encodes the x86-64 instructions that routines use. A vector instruction gets a VEX prefix for AVX2, or
//! an EVEX prefix for AVX-512. Intel's manual describes both, in chapter 2 of its second volume.

/// `rsp` and `r12` are left out, since an address that is based on either has another encoding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum General {
    Rax = 0,
    Rcx = 1,
    Rdx = 2,
    Rbx = 3,
    Rbp = 5,
    Rsi = 6,
    Rdi = 7,
    R8 = 8,
    R9 = 9,
    R10 = 10,
    R11 = 11,
    R13 = 13,
    R14 = 14,
    R15 = 15,
}

/// The last operand of an instruction.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(u8),
    Memory {
        base: General,
        index: Option<General>,
        offset: i32,
    },
    /// The bytes at this offset in the code itself.
    Code(usize),
}

/// An instruction on general registers of 64 bits, as `register, operand`.
#[derive(Clone, Copy)]
pub struct Scalar(&'static [u8]);

pub const MOV: Scalar = Scalar(&[0x8b]);
pub const LEA: Scalar = Scalar(&[0x8d]);
pub const ADD: Scalar = Scalar(&[0x03]);
pub const SUB: Scalar = Scalar(&[0x2b]);
pub const XOR: Scalar = Scalar(&[0x33]);
pub const CMP: Scalar = Scalar(&[0x3b]);
pub const CMOVA: Scalar = Scalar(&[0x0f, 0x47]);
/// This one writes its operand, and only reads its register.
pub const ADD_TO: Scalar = Scalar(&[0x01]);

/// An instruction on a general register and a number.
#[derive(Clone, Copy)]
pub enum WithNumber {
    Add = 0,
    And = 4,
    Sub = 5,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Zero = 0x4,
    NotZero = 0x5,
    LessEqual = 0xe,
    Greater = 0xf,
}

/// A vector instruction.
#[derive(Clone, Copy)]
pub struct Vector {
    /// 1 to 3, for the escapes `0F`, `0F38` and `0F3A`.
    map: u8,
    opcode: u8,
    /// 0 to 2, for no prefix, `66` and `F3`.
    prefix: u8,
    /// The bit W, in VEX and in EVEX.
    is_wide: [bool; 2],
    immediate: Option<u8>,
    /// EVEX counts a short offset in the bytes that are read, which are a vector's unless this says.
    element_bytes: Option<usize>,
    /// The number of a mask register, or 0.
    mask: u8,
    zeroes: bool,
}

const fn vector(map: u8, prefix: u8, opcode: u8) -> Vector {
    let (is_wide, immediate, element_bytes) = ([false; 2], None, None);
    Vector { map, opcode, prefix, is_wide, immediate, element_bytes, mask: 0, zeroes: false }
}

pub const VMOVUPS_LOAD: Vector = vector(1, 0, 0x10);
pub const VMOVUPS_STORE: Vector = vector(1, 0, 0x11);
pub const VMOVNTPS: Vector = vector(1, 0, 0x2b);
pub const VSQRTPS: Vector = vector(1, 0, 0x51);
pub const VANDPS: Vector = vector(1, 0, 0x54);
pub const VORPS: Vector = vector(1, 0, 0x56);
pub const VXORPS: Vector = vector(1, 0, 0x57);
pub const VADDPS: Vector = vector(1, 0, 0x58);
pub const VMULPS: Vector = vector(1, 0, 0x59);
pub const VSUBPS: Vector = vector(1, 0, 0x5c);
pub const VMINPS: Vector = vector(1, 0, 0x5d);
pub const VDIVPS: Vector = vector(1, 0, 0x5e);
pub const VMAXPS: Vector = vector(1, 0, 0x5f);
pub const VCMPPS: Vector = vector(1, 0, 0xc2);
pub const VPERMILPS: Vector = vector(3, 1, 0x04);
pub const VPERMPS: Vector = vector(2, 1, 0x16);
pub const VPSLLVD: Vector = vector(2, 1, 0x47);
/// Only AVX2 has these three.
pub const VMASKMOVPS_LOAD: Vector = vector(2, 1, 0x2c);
pub const VMASKMOVPS_STORE: Vector = vector(2, 1, 0x2e);
pub const VBLENDVPS: Vector = vector(3, 1, 0x4a);
/// Only AVX-512 has these two.
pub const VPMOVD2M: Vector = vector(2, 2, 0x39);
pub const VBLENDMPS: Vector = vector(2, 1, 0x65);

/// Each of these has the instruction for four bytes, and then that for eight.
pub const VPADD: [Vector; 2] = [vector(1, 1, 0xfe), vector(1, 1, 0xd4).wide_in_evex()];
pub const VPSUB: [Vector; 2] = [vector(1, 1, 0xfa), vector(1, 1, 0xfb).wide_in_evex()];
pub const VROUND: [Vector; 2] = [vector(3, 1, 0x08), vector(3, 1, 0x09).wide_in_evex()];
pub const VFMADD213: [Vector; 2] =
    [vector(2, 1, 0xa8), Vector { is_wide: [true; 2], ..vector(2, 1, 0xa8) }];
pub const VFMADD231: [Vector; 2] =
    [vector(2, 1, 0xb8), Vector { is_wide: [true; 2], ..vector(2, 1, 0xb8) }];

impl Vector {
    /// Fills a vector with an element of this size.
    pub fn broadcast(size: usize) -> Self {
        let own = match size {
            4 => vector(2, 1, 0x18),
            8 => vector(2, 1, 0x19).wide_in_evex(),
            _ => vector(2, 1, 0x1a),
        };
        Self { element_bytes: Some(size), ..own }
    }

    const fn wide_in_evex(self) -> Self {
        Self { is_wide: [false, true], ..self }
    }

    /// The same arithmetic on `f64`, if `is_double` is set.
    pub fn on_doubles_if(self, is_double: bool) -> Self {
        if is_double { Self { prefix: 1, ..self.wide_in_evex() } } else { self }
    }

    pub fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    pub fn masked(self, mask: u8, zeroes: bool) -> Self {
        Self { mask, zeroes, ..self }
    }
}

impl General {
    pub fn at(self, offset: usize) -> Operand {
        Operand::Memory { base: self, index: None, offset: offset as i32 }
    }
}

impl From<General> for Operand {
    fn from(register: General) -> Self {
        Self::Register(register as u8)
    }
}

impl Operand {
    /// The bits X and B of a prefix, which extend the numbers of this operand's registers.
    fn extensions(self) -> u8 {
        match self {
            Self::Register(number) => number >> 3,
            Self::Memory { base, index, .. } => {
                index.map_or(0, |own| own as u8 >> 3 << 1) | base as u8 >> 3
            }
            Self::Code(_) => 0,
        }
    }
}

pub struct Assembler {
    pub bytes: Vec<u8>,
    pub vector_bytes: usize,
}

/// A jump whose target comes later.
#[must_use]
pub struct Forward(usize);

impl Assembler {
    pub fn new(vector_bytes: usize) -> Self {
        Self { bytes: Vec::new(), vector_bytes }
    }

    pub fn has_evex(&self) -> bool {
        self.vector_bytes == 64
    }

    pub fn here(&self) -> usize {
        self.bytes.len()
    }

    /// Pads with `int3`.
    pub fn align(&mut self, bytes: usize) {
        self.bytes.resize(self.here().next_multiple_of(bytes), 0xcc);
    }

    /// Writes data of 32 bits each, and returns where they start.
    pub fn words(&mut self, words: impl IntoIterator<Item = usize>) -> usize {
        let start = self.here();
        self.bytes.extend(words.into_iter().flat_map(|word| (word as u32).to_le_bytes()));
        start
    }

    pub fn scalar(
        &mut self,
        Scalar(opcode): Scalar,
        register: General,
        operand: impl Into<Operand>,
    ) {
        self.with_rex(opcode, register as u8, operand.into());
    }

    pub fn with_number(&mut self, operation: WithNumber, register: General, number: usize) {
        self.with_rex(&[0x81], operation as u8, register.into());
        self.bytes.extend((number as i32).to_le_bytes());
    }

    pub fn multiply(&mut self, to: General, from: General, number: i8) {
        self.with_rex(&[0x6b], to as u8, from.into());
        self.bytes.push(number as u8);
    }

    /// Loads 16 bits into a mask register. It takes a VEX prefix, though only AVX-512 has it.
    pub fn load_mask(&mut self, mask: u8, from: Operand) {
        self.bytes.extend([0xc4, !from.extensions() << 5 | 1, 0x78, 0x90]);
        self.operands(mask, from, 1, 0);
    }

    /// Prefetches into the L1 cache.
    pub fn prefetch(&mut self, address: Operand) {
        self.with_rex(&[0x0f, 0x18], 1, address);
    }

    pub fn push(&mut self, register: General) {
        self.with_rex(&[0xff], 6, register.into());
    }

    pub fn pop(&mut self, register: General) {
        self.with_rex(&[0x8f], 0, register.into());
    }

    /// Returns, and leaves the vector registers as other code expects them.
    pub fn leave(&mut self) {
        self.bytes.extend([0xc5, 0xf8, 0x77, 0xc3]);
    }

    pub fn jump_back(&mut self, target: usize) {
        self.bytes.extend([0xe9, 0, 0, 0, 0]);
        self.aim(Forward(self.here()), target);
    }

    pub fn jump_back_if(&mut self, condition: Condition, target: usize) {
        let jump = self.jump_if(condition);
        self.aim(jump, target);
    }

    pub fn jump_if(&mut self, condition: Condition) -> Forward {
        self.bytes.extend([0x0f, 0x80 | condition as u8, 0, 0, 0, 0]);
        Forward(self.here())
    }

    pub fn land(&mut self, jump: Forward) {
        self.aim(jump, self.here());
    }

    fn aim(&mut self, Forward(end): Forward, target: usize) {
        self.bytes[end - 4..end].copy_from_slice(&(target.wrapping_sub(end) as i32).to_le_bytes());
    }

    /// `first` is the result, or what is stored. An instruction without a `second` operand takes 0 for it.
    pub fn vector(&mut self, instruction: Vector, first: u8, second: u8, last: Operand) {
        let Vector { map, opcode, prefix, is_wide, immediate, element_bytes, mask, zeroes } =
            instruction;
        // Both prefixes hold the numbers of registers inverted.
        let extensions = !((first >> 3 & 1) << 2 | last.extensions()) << 5;
        let middle =
            u8::from(is_wide[usize::from(self.has_evex())]) << 7 | (!second & 15) << 3 | 4 | prefix;
        let unit = if self.has_evex() {
            let masking = u8::from(zeroes) << 7 | 0x40 | (!second & 16) >> 1 | mask;
            self.bytes.extend([0x62, extensions | !first & 16 | map, middle, masking, opcode]);
            element_bytes.unwrap_or(self.vector_bytes)
        } else {
            self.bytes.extend([0xc4, extensions | map, middle, opcode]);
            1
        };
        self.operands(first, last, unit as i32, usize::from(immediate.is_some()));
        self.bytes.extend(immediate);
    }

    fn with_rex(&mut self, opcode: &[u8], register: u8, operand: Operand) {
        self.bytes.push(0x48 | register >> 3 << 2 | operand.extensions());
        self.bytes.extend(opcode);
        self.operands(register, operand, 1, 0);
    }

    /// Writes ModRM, SIB and the offset. A short offset counts in `unit` bytes, and so many bytes of the
    /// instruction come `after`.
    fn operands(&mut self, register: u8, operand: Operand, unit: i32, after: usize) {
        let register = (register & 7) << 3;
        match operand {
            Operand::Register(number) => self.bytes.push(0xc0 | register | number & 7),
            Operand::Code(target) => {
                self.bytes.push(register | 5);
                let end = self.here() + 4 + after;
                self.bytes.extend((target.wrapping_sub(end) as i32).to_le_bytes());
            }
            Operand::Memory { base, index, offset } => {
                let short = i8::try_from(offset / unit).ok().filter(|_| offset % unit == 0);
                let (mode, base) = (if short.is_some() { 0x40 } else { 0x80 }, base as u8 & 7);
                match index {
                    Some(index) => {
                        self.bytes.extend([mode | register | 4, (index as u8 & 7) << 3 | base])
                    }
                    None => self.bytes.push(mode | register | base),
                }
                match short {
                    Some(short) => self.bytes.push(short as u8),
                    None => self.bytes.extend(offset.to_le_bytes()),
                }
            }
        }
    }
}

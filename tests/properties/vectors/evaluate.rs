//! An interpreter for the text of generic MIR. It shares nothing with rac.

use std::collections::HashMap;

use super::generate::{INPUT_BYTES, MEMORY_BYTES};
use super::value::{Bit, Lane, Type, Value};

struct Inst<'t> {
    results: Vec<(&'t str, Type)>,
    opcode: &'t str,
    operands: Vec<&'t str>,
    /// The type of the memory operand.
    accessed: Option<Type>,
}

struct Machine<'t> {
    registers: HashMap<&'t str, Value>,
    memory: Vec<Bit>,
    is_big_endian: bool,
}

/// The memory that `body` leaves, when its argument points at the random bytes of `seed`.
pub fn run(body: &str, seed: u64, is_big_endian: bool) -> Vec<Bit> {
    let is_inst = |line: &&str| line.contains("G_") || line.contains("COPY");
    let parse_block = |block| str::lines(block).filter(is_inst).map(parse).collect::<Vec<_>>();
    let blocks: Vec<_> = body.split("\n  bb.").skip(1).map(parse_block).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    let memory = (0..8 * MEMORY_BYTES).map(|bit| Some(bit < 8 * INPUT_BYTES && random.bool())).collect();
    let mut machine = Machine { registers: HashMap::new(), memory, is_big_endian };
    let (mut from, mut block) = (0, 0);
    while block < blocks.len() {
        (from, block) = (block, machine.block(&blocks[block], from).unwrap_or(block + 1));
    }
    machine.memory
}

fn parse(line: &str) -> Inst<'_> {
    let mut halves = line.trim().split(" :: (");
    let (line, memory) = (halves.next().unwrap(), halves.next());
    let (results, rest) = line.split_once(" = ").unwrap_or(("", line));
    let (opcode, operands) = rest.split_once(' ').unwrap_or((rest, ""));
    let results = results.split(", ").filter_map(|result| result.split_once(":_("));
    Inst {
        results: results.map(|(name, ty)| (name, Type::parse(ty.trim_end_matches(')')))).collect(),
        opcode: opcode.trim_start_matches("G_"),
        operands: operands.split(", ").collect(),
        accessed: memory.map(|memory| Type::parse(memory.split(['(', ')']).nth(1).unwrap())),
    }
}

impl<'t> Machine<'t> {
    fn read(&self, operand: &str) -> &Value {
        &self.registers[operand.split('(').next().unwrap()]
    }

    /// Returns the block that a branch goes to.
    fn block(&mut self, insts: &[Inst<'t>], from: usize) -> Option<usize> {
        let (phis, rest) = insts.split_at(insts.iter().take_while(|inst| inst.opcode == "PHI").count());
        let incoming = |phi: &Inst<'t>| {
            let pair = phi.operands.chunks(2).find(|pair| pair[1] == format!("%bb.{from}")).unwrap();
            (phi.results[0].0, self.read(pair[0]).clone())
        };
        self.registers.extend(phis.iter().map(incoming).collect::<Vec<_>>());
        for inst in rest {
            match inst.opcode {
                "BRCOND" if self.read(inst.operands[0]).lane(0) == Some(1) => {
                    return inst.operands[1][4..].parse().ok();
                }
                "BRCOND" => {}
                "STORE" => self.store(inst),
                "UNMERGE_VALUES" => {
                    let whole = self.read(inst.operands[0]).bits.clone();
                    let parts = inst.results.iter().zip(whole.chunks(whole.len() / inst.results.len()));
                    self.registers.extend(parts.map(|(&(name, ty), bits)| (name, Value::of_bits(ty, bits.to_vec()))));
                }
                _ => {
                    let values: Vec<_> = (0..inst.results.len()).map(|result| self.compute(inst, result)).collect();
                    self.registers.extend(inst.results.iter().map(|result| result.0).zip(values));
                }
            }
        }
        None
    }

    /// Between the order of elements or bytes, of `width` bits each, and that of their significance in an integer.
    fn ordered(&self, bits: &[Bit], width: usize) -> Vec<Bit> {
        if self.is_big_endian { bits.chunks(width).rev().flatten().copied().collect() } else { bits.to_vec() }
    }

    fn cast(&self, value: &Value, ty: Type) -> Value {
        Value::of_bits(ty, self.ordered(&self.ordered(&value.bits, value.ty.element_bits), ty.element_bits))
    }

    fn place(&self, address: &str, ty: Type) -> std::ops::Range<usize> {
        let start = 8 * self.read(address).lane(0).unwrap() as usize;
        start..start + ty.bits()
    }

    fn store(&mut self, inst: &Inst) {
        let (value, ty) = (self.read(inst.operands[0]), inst.accessed.unwrap());
        let stored = if ty.bits() == value.ty.bits() { value.clone() } else { Value::of_lanes(ty, value.lanes()) };
        let bits = self.ordered(&self.cast(&stored, Type::integers(1, ty.bits())).bits, 8);
        let place = self.place(inst.operands[1], ty);
        self.memory[place].copy_from_slice(&bits);
    }

    fn load(&self, inst: &Inst, ty: Type) -> Value {
        let stored = inst.accessed.unwrap();
        let bytes = Value::of_bits(
            Type::integers(stored.bits() / 8, 8),
            self.memory[self.place(inst.operands[0], stored)].to_vec(),
        );
        match inst.opcode.strip_suffix("LOAD").unwrap() {
            "" => self.cast(&bytes, ty),
            extension => lanewise(extension, ty, &[&self.cast(&bytes, stored)]),
        }
    }

    fn compute(&self, inst: &Inst, result: usize) -> Value {
        let (ty, operands) = (inst.results[result].1, &inst.operands);
        let sources: Vec<_> = operands.iter().filter(|op| op.starts_with('%')).map(|op| self.read(op)).collect();
        let number = |text: &str| text.trim_start_matches("shufflemask(").trim_end_matches(')').parse::<usize>().ok();
        let within = |index: &Value| index.lane(0).filter(|&index| index < sources[0].ty.length as u128);
        let run = |inner: Type| {
            let unit = if inst.opcode.ends_with("SUBVECTOR") { inner.element_bits } else { 1 };
            let start = unit * number(operands[operands.len() - 1]).unwrap();
            start..start + inner.bits()
        };
        match inst.opcode {
            "COPY" if sources.is_empty() => Value::of_lanes(ty, [Some(0)]),
            "CONSTANT" => {
                let literal = operands[0].split(' ').nth(1).unwrap();
                Value::of_lanes(ty, [Some(literal.parse::<i128>().unwrap_or((literal == "true").into()) as u128)])
            }
            "IMPLICIT_DEF" => Value::of_bits(ty, vec![None; ty.bits()]),
            "LOAD" | "SEXTLOAD" | "ZEXTLOAD" => self.load(inst, ty),
            "BITCAST" => self.cast(sources[0], ty),
            "COPY" | "BUILD_VECTOR" | "CONCAT_VECTORS" | "MERGE_VALUES" => {
                Value::of_bits(ty, sources.iter().flat_map(|source| source.bits.clone()).collect())
            }
            "BUILD_VECTOR_TRUNC" => Value::of_lanes(ty, sources.iter().map(|source| source.lane(0))),
            "EXTRACT" | "EXTRACT_SUBVECTOR" => Value::of_bits(ty, sources[0].bits[run(ty)].to_vec()),
            "INSERT" | "INSERT_SUBVECTOR" => {
                let mut value = sources[0].clone();
                value.bits[run(sources[1].ty)].copy_from_slice(&sources[1].bits);
                value
            }
            "EXTRACT_VECTOR_ELT" => {
                Value::of_lanes(ty, [within(sources[1]).and_then(|at| sources[0].lane(at as usize))])
            }
            "INSERT_VECTOR_ELT" => {
                let lane = |index| sources[usize::from(within(sources[2])? == index as u128)].lane(index);
                Value::of_lanes(ty, (0..ty.length).map(lane))
            }
            "SHUFFLE_VECTOR" => {
                let lanes: Vec<_> = sources.iter().flat_map(|source| source.lanes()).collect();
                Value::of_lanes(ty, operands[2..].iter().map(|word| lanes[number(word)?]))
            }
            "SELECT" => {
                Value::of_lanes(ty, (0..ty.length).map(|at| sources[2 - sources[0].lane(at)? as usize].lane(at)))
            }
            "ICMP" | "FCMP" => lanewise(operands[0], ty, &sources),
            "UADDO" => lanewise(["ADD", "carry"][result], ty, &sources),
            opcode => match opcode.strip_prefix("VECREDUCE_") {
                Some(operation) => {
                    let (operation, bits) = (operation.trim_start_matches("SEQ_"), ty.element_bits);
                    let step =
                        |a: Lane, b: Lane| Some(scalar(operation, a?, b?, bits, bits) & u128::MAX >> (128 - bits));
                    Value::of_lanes(ty, sources.iter().flat_map(|source| source.lanes()).reduce(step))
                }
                None => lanewise(opcode, ty, &sources),
            },
        }
    }
}

fn lanewise(operation: &str, ty: Type, sources: &[&Value]) -> Value {
    assert!(sources.iter().all(|source| source.ty.length == ty.length), "the lengths of {operation}");
    let (a, b) = (sources[0], sources[sources.len() - 1]);
    let lane = |index| Some(scalar(operation, a.lane(index)?, b.lane(index)?, a.ty.element_bits, ty.element_bits));
    Value::of_lanes(ty, (0..ty.length).map(lane))
}

/// On operands of `bits` bits. The result may have more than `result_bits`.
fn scalar(operation: &str, a: u128, b: u128, bits: usize, result_bits: usize) -> u128 {
    let signed = |value: u128| (value as i128) << (128 - bits) >> (128 - bits);
    let float =
        |value: u128| if bits == 32 { f32::from_bits(value as u32).into() } else { f64::from_bits(value as u64) };
    let of_float = |value: f64| {
        let value = if value.is_nan() { f64::NAN } else { value };
        if result_bits == 32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
    };
    match operation {
        "ZEXT" | "TRUNC" | "PTRTOINT" | "INTTOPTR" => a,
        "SEXT" => signed(a) as u128,
        "ADD" | "PTR_ADD" => a.wrapping_add(b),
        "SUB" => a.wrapping_sub(b),
        "MUL" => a.wrapping_mul(b),
        "UREM" => a % b,
        "AND" => a & b,
        "OR" => a | b,
        "XOR" => a ^ b,
        "SMAX" => signed(a).max(signed(b)) as u128,
        "UMIN" => a.min(b),
        "ROTL" => a << (b % bits as u128) | a >> 1 >> (bits as u128 - 1 - b % bits as u128),
        "CTPOP" => a.count_ones().into(),
        "carry" => (a.wrapping_add(b) & u128::MAX >> (128 - bits) < a).into(),
        "intpred(ule)" => (a <= b).into(),
        "intpred(slt)" => (signed(a) < signed(b)).into(),
        "floatpred(olt)" => (float(a) < float(b)).into(),
        "FADD" => of_float(float(a) + float(b)),
        "FMUL" => of_float(float(a) * float(b)),
        "FPEXT" | "FPTRUNC" => of_float(float(a)),
        "SITOFP" => of_float(signed(a) as f64),
        "UITOFP" => of_float(a as f64),
        "FPTOSI" => float(a) as i128 as u128,
        "FPTOUI" => float(a) as u128,
        _ => panic!("no meaning is known for {operation}"),
    }
}

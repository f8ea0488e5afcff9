use super::*;

const TRIPLES: [&str; 6] = ["x86_64", "i386", "aarch64", "riscv64", "riscv32", "amdgcn"];

fn subtarget(triple: &str, cpu: &str, features: &str) -> Subtarget {
    Subtarget::new(Triple::parse(triple).unwrap(), cpu, "", &[features])
}

#[test]
fn no_side_table_has_a_record_for_an_opcode_that_may_be_renumbered() {
    for target in TRIPLES.map(|triple| subtarget(triple, "", "")) {
        for opcode in (0..).map(Opcode).take_while(|&opcode| target.is_shared(opcode)) {
            let is_listed = target.commutations(opcode, |_| Some(0)).next().is_some()
                || target.transfer(opcode).is_some()
                || target.foldable_operands().get(usize::from(opcode.0)).is_some_and(|&operands| operands != 0)
                || target.unfolding(opcode, None).is_some()
                || target.triple.has_backend() && Encoding::of(opcode).is_some();
            assert!(!is_listed, "{}", target.opcode_name(opcode));
        }
    }
}

#[test]
fn every_name_finds_its_number() {
    for target in TRIPLES.map(|triple| subtarget(triple, "", "")) {
        for names in [target.opcode_names(), target.reg_names(), target.class_names(), target.mask_names()] {
            for (number, name) in names.iter().enumerate() {
                assert_eq!(names.find(name), Some(number as u16), "{name}");
            }
        }
        assert_eq!(target.opcode("NO_SUCH_OPCODE"), None);
    }
}

#[test]
fn the_units_of_a_subregister_are_the_lanes_of_its_index() {
    let target = subtarget("amdgcn", "gfx900", "");
    let tuple = target.known_reg("vgpr4_vgpr5_vgpr6_vgpr7");
    for (index, sub) in target.subregs(tuple) {
        let by_lanes = target.unit_lanes(tuple).filter(|(_, lanes)| lanes.overlaps(target.sub_lanes(index)));
        assert!(by_lanes.map(|(unit, _)| unit).eq(target.units(sub)), "{}", target.sub_name(index));
    }
}

#[test]
fn indexes_and_lanes_compose_alike() {
    let target = subtarget("amdgcn", "gfx900", "");
    let [outer, inner, both] = ["sub2_sub3", "sub1", "sub3"].map(|name| target.sub_index(name).unwrap());
    assert_eq!(target.compose(outer, inner), both);
    assert_eq!(target.widen_lanes(outer, target.sub_lanes(inner)), target.sub_lanes(both));
    assert_eq!(target.narrow_lanes(outer, target.sub_lanes(both)), target.sub_lanes(inner));
}

#[test]
fn removing_a_feature_removes_those_that_need_it() {
    let target = subtarget("x86_64", "skylake-avx512", "-avx2");
    assert!(target.has("avx") && !target.has("avx512f"));
}

#[test]
fn class_sizes_follow_the_variant() {
    let bits = |triple| Some(subtarget(triple, "", "")).map(|target| target.class_bits(target.class("gpr").unwrap()));
    assert_eq!([bits("riscv32"), bits("riscv64")], [Some(32), Some(64)]);
}

/// The hooks reserve these by counting up from the first.
#[test]
fn numbered_registers_lie_in_runs() {
    for (triple, first, steps, last) in [
        ("x86_64", "r8", 7, "r15"),
        ("x86_64", "r16", 15, "r31"),
        ("aarch64", "b0", 31, "b31"),
        ("riscv64", "x0", 31, "x31"),
        ("amdgcn", "vgpr0", 1023, "vgpr1023"),
    ] {
        let target = subtarget(triple, "", "");
        assert_eq!(target.reg_name(PhysReg(target.known_reg(first).0 + steps)), last);
    }
}

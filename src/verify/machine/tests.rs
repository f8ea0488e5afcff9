//! The faults that no file can hold, because only a broken pass makes them: damage to intervals and properties.

use std::rc::Rc;

use super::{verify, verify_form};
use crate::analysis::Dominators;
use crate::analysis::live::{LiveIntervals, Value};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Module, Properties, RegFlags, Source, TargetChoice, VReg};
use crate::target::Lanes;

/// `%0` has a subrange for each half, and a phi value in `bb.2`. Instructions are numbered from 0.
const DIAMOND: &str = "
  bb.0:
    undef %0.sub0:sreg_64 = S_MOV_B32 0
    %0.sub1 = S_MOV_B32 1
    %1:sreg_32 = S_MOV_B32 2
    S_CBRANCH_SCC1 %bb.2, implicit undef $scc
  bb.1:
    %0.sub1 = S_MOV_B32 3
    S_NOP 0, implicit %1
  bb.2:
    S_NOP 0, implicit %0, implicit %1
    %2:sreg_32 = S_ADDK_I32 %1, 1, implicit-def $scc
    S_ENDPGM 0
";
const PAIR: VReg = VReg::from_raw_unchecked(0);
const SINGLE: VReg = VReg::from_raw_unchecked(1);

/// The messages that `work` gets for the function with this body.
fn messages(body: &str, work: impl Fn(&mut Function) -> Vec<Diagnostic> + Sync) -> String {
    let text = format!("---\nname: f\ntracksRegLiveness: true\nbody: |{body}...\n");
    let choice = TargetChoice { triple: "amdgcn".into(), ..TargetChoice::default() };
    let source = Source::new("test", text.as_bytes()).unwrap();
    let found = Module::open(&source, &choice).unwrap().map_functions(|mut function| work(&mut function)).unwrap();
    found.concat().iter().map(|finding| format!("{}\n", finding.message)).collect()
}

type Damage = fn(&mut Function, &mut LiveIntervals);

fn after(damage: Damage) -> String {
    messages(DIAMOND, |function| {
        let mut live = LiveIntervals::compute(function, Rc::new(Dominators::new(function))).unwrap();
        damage(function, &mut live);
        verify(function, Some(&live))
    })
}

fn inst(number: usize) -> InstId {
    InstId::new(number)
}

const DAMAGES: &[(&str, Damage)] = &[
    ("Missing slot index", |function, live| live.slots.remove(function, inst(5))),
    ("Instruction index out of order", |_, live| live.slots.place(inst(2), live.slots.of(inst(0)))),
    ("Virtual register has no live interval", |_, live| live.intervals.truncate(1)),
    ("Foreign valno in live segment", |_, live| live[SINGLE].main.segments[0].value = Value::new(9)),
    ("Live segments overlap", |_, live| live[PAIR].main.segments.swap(0, 1)),
    ("No live segment at use", |_, live| live[SINGLE].main.segments[0].end = live.slots.of(inst(5)).reg()),
    ("No live segment at def", |_, live| live[SINGLE].main = Default::default()),
    ("Live range continues after kill flag", |function, _| {
        function.reg_op_mut(inst(6), 2).flags |= RegFlags::KILL;
        function.reg_op_mut(inst(7), 1).flags |= RegFlags::UNDEF;
    }),
    ("doesn't read the register", |_, live| live[SINGLE].main.segments[0].end = live.slots.of(inst(8)).reg()),
    ("ends at B slot", |_, live| live[SINGLE].main.segments[0].end = live.slots.of(inst(8))),
    ("dead slot spans instructions", |_, live| live[SINGLE].main.segments[0].end = live.slots.of(inst(8)).dead()),
    ("has no dead flag", |function, _| function.reg_op_mut(inst(7), 0).flags -= RegFlags::DEAD),
    ("Inconsistent valno->def", |function, _| function.reg_op_mut(inst(1), 0).flags |= RegFlags::EARLY_CLOBBER),
    ("No instruction at VNInfo def index", |function, live| live.erase(function, inst(4))),
    ("does not modify register", |function, _| function.reg_op_mut(inst(4), 0).sub = function.reg_op(inst(0), 0).sub),
    ("Value not live at VNInfo def", |_, live| {
        let def = live.slots.of(inst(0)).reg();
        live[SINGLE].main.add_value(def);
    }),
    ("Register not marked live out of predecessor", |_, live| {
        let (start, end) = (live.slots.of(inst(5)).reg(), live.slots.end(BlockId::new(1)));
        live[SINGLE].main.remove_span(start, end);
    }),
    ("Different value live out of predecessor", |_, live| {
        let [phi, incoming] = [6, 3].map(|number| live[PAIR].main.value_at(live.slots.of(inst(number))).unwrap());
        live[PAIR].main.merge_values(phi, incoming);
    }),
    ("Multiple connected components", |function, live| {
        function.reg_op_mut(inst(7), 0).reg = SINGLE.into();
        function.reg_op_mut(inst(7), 1).flags |= RegFlags::UNDEF;
        live.mentions.add(SINGLE, inst(7));
        live.recompute(function, SINGLE);
    }),
    ("Lane masks of sub ranges overlap", |_, live| live[PAIR].subranges[1].lanes = live[PAIR].subranges[0].lanes),
    ("Subrange lanemask is invalid", |_, live| live[PAIR].subranges[0].lanes = Lanes(1 << 40)),
    ("Subrange must not be empty", |_, live| live[PAIR].subranges[0].range = Default::default()),
    ("A Subrange is not covered", |_, live| _ = live[PAIR].main.segments.pop()),
    ("No live subrange at use", |_, live| {
        let (start, end) = (live.slots.start(BlockId::new(2)), live.slots.of(inst(6)).reg());
        for sub in live[PAIR].subranges.iter_mut() {
            sub.range.remove_span(start, end);
        }
    }),
    ("Inconsistent CFG", |function, _| function.blocks[BlockId::new(1)].preds[0] = BlockId::new(2)),
    ("Multiple virtual register defs in SSA form", |function, _| function.properties |= Properties::IS_SSA),
    ("Function has NoVRegs property", |function, _| function.properties |= Properties::NO_VREGS),
    ("operands must be identical", |function, _| function.properties |= Properties::TIES_REWRITTEN),
    ("Operand should be tied", |function, _| function.untie(inst(7), 0)),
];

#[test]
fn computed_intervals_pass() {
    assert_eq!(after(|_, _| {}), "");
}

#[test]
fn each_damage_is_named() {
    let missed =
        DAMAGES.iter().map(|&(words, damage)| (words, after(damage))).filter(|(words, found)| !found.contains(words));
    assert_eq!(missed.collect::<Vec<_>>(), []);
}

#[test]
fn form_leaves_reads_aside() {
    let undefined_read = "\n  bb.0:\n    S_NOP 0, implicit $sgpr9\n";
    assert!(messages(undefined_read, |function| verify(function, None)).contains("undefined physical register"));
    assert_eq!(messages(undefined_read, |function| verify_form(function)), "");
    assert!(messages("\n  bb.0:\n    S_NOP\n", |function| verify_form(function)).contains("Too few operands"));
}

/// Registers that cross edges are traced in batches. A fault must show in any, and leak into none.
#[test]
fn every_batch_is_traced() {
    for late in [0, 63, 64, 149] {
        let def = |number| format!("    %{number}:sreg_32 = S_MOV_B32 0\n");
        let early: String = (0..150).filter(|&number| number != late).map(def).collect();
        let listed: String = (0..150).map(|number| format!(", implicit undef %{number}")).collect();
        let body = format!(
            "\n  bb.0:\n    S_NOP 0{listed}\n{early}    S_CBRANCH_SCC1 %bb.2, implicit undef $scc\n  bb.1:\n{}  bb.2:\n    S_NOP 0{}\n",
            def(late),
            listed.replace("undef ", "")
        );
        let found = messages(&body, |function| verify(function, None));
        assert_eq!(found.matches("don't dominate all uses").count(), 1, "{found}");
        assert!(found.ends_with(&format!("- v. register: %{late}\n")), "{found}");
    }
}

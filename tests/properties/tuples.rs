//! How many vector registers a coalesced AMDGPU function needs.
//!
//! The generator draws tuples of up to four registers. The coalescer, like llc's, joins tuples that overlap into wider
//! ones, without regard for `-stress-regalloc`. So now and then one instruction needs more than a trial has.

use std::collections::{BTreeSet, HashMap};

use regex::Regex;

/// The least `-stress-regalloc` under which the tuples that each instruction needs at once lie side by side. The flag
/// limits only where a tuple starts, so the widest may come last.
pub fn fewest_registers(function: &str) -> usize {
    let class = Regex::new(r"%(\d+)(?:\.\w+)?:v(?:reg|gpr)_(\d+)").unwrap();
    let operand = Regex::new(r"((?:[a-z-]+ )*)%(\d+)").unwrap();
    let width = |found: regex::Captures| (found[1].to_string(), found[2].parse::<usize>().unwrap() / 32);
    let widths: HashMap<_, _> = class.captures_iter(function).map(width).collect();
    let mut fewest = 0;
    for line in function.lines() {
        let (defs, uses) = line.split_once(" = ").unwrap_or(("", line));
        let mut at_once = BTreeSet::new();
        for (text, are_defs) in [(defs, true), (uses, false)] {
            for found in operand.captures_iter(text) {
                let has = |flag| found[1].split(' ').any(|it| it == flag);
                if has("early-clobber") || !(are_defs || has("def") || has("undef")) {
                    at_once.insert(found[2].to_string());
                }
            }
        }
        let needed: Vec<usize> = at_once.iter().filter_map(|register| widths.get(register).copied()).collect();
        if let Some(widest) = needed.iter().max() {
            fewest = fewest.max(needed.iter().sum::<usize>() - widest + 1);
        }
    }
    fewest
}

#[test]
fn an_early_clobber_needs_room_beside_the_inputs() {
    let function = "%0:vreg_224 = IMPLICIT_DEF
        undef %1.sub3:vreg_288 = IMPLICIT_DEF
        %2:vreg_128 = IMPLICIT_DEF
        undef early-clobber %3.sub0_sub1:vreg_96 = V_MQSAD_PK_U16_U8_e64 %0.sub0_sub1, %1.sub3, %2.sub0_sub1, 0";
    assert_eq!(fewest_registers(function), 7 + 4 + 3 + 1);
    assert_eq!(fewest_registers(&function.replace("early-clobber ", "")), 7 + 4 + 1);
    assert_eq!(fewest_registers(&function.replace(", %2", ", undef %2")), 7 + 3 + 1);
}

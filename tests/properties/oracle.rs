//! The interpreter sees what it is there for, where a model of one thread and of returning calls would not.

use crate::interpreter::{AMDGPU, Behaviour, Program, Target, X86};

/// `code` has a line `#N` for each place where something may go. It is right with the lines of `right` in their
/// places, and behaves otherwise with those of `wrong`.
fn assert_told_apart(target: &'static Target, code: &str, right: &[(u8, &str)], wrong: &[(u8, &str)]) {
    let program = |additions: &[(u8, &str)]| {
        let add = |text: String, (place, line): &(u8, &str)| text.replace(&format!("#{place}"), line);
        let text = additions.iter().fold(code.to_string(), add);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().starts_with('#')).collect();
        let header = "stack:\n  - { id: 0, type: spill-slot, size: 4, alignment: 4 }";
        Program::read(target, &format!("{header}\nbody: |\n{}", lines.join("\n")))
    };
    let behaviour = Behaviour::of(&program(&[]), 16);
    assert_eq!(behaviour.difference(&program(right)), None);
    assert_ne!(behaviour.difference(&program(wrong)), None, "{wrong:?} makes no difference");
}

const DIVERGENT: &str = "
  bb.0:
    liveins: $vgpr0, $sgpr4_sgpr5
    #0
    $sgpr6_sgpr7 = COPY $exec
    $sgpr4_sgpr5 = S_AND_B64 $sgpr4_sgpr5, $exec
    $exec = S_MOV_B64_term $sgpr4_sgpr5
  bb.1:
    liveins: $vgpr0, $sgpr6_sgpr7
    #1
    $exec = S_OR_B64 $exec, $sgpr6_sgpr7
    #2
    SI_RETURN implicit $vgpr0";

#[test]
fn a_spill_saves_only_the_active_lanes() {
    let (spill, reload) = ("SI_SPILL_V32_SAVE $vgpr0, %stack.0", "$vgpr0 = SI_SPILL_V32_RESTORE %stack.0");
    assert_told_apart(&AMDGPU, DIVERGENT, &[(0, spill), (2, reload)], &[(1, spill), (2, reload)]);
}

#[test]
fn a_whole_wave_copy_writes_the_waiting_lanes() {
    let through = |copy: &str| format!("$vgpr1 = COPY $vgpr0\n$vgpr0 = {copy} $vgpr1");
    assert_told_apart(&AMDGPU, DIVERGENT, &[(1, &through("COPY"))], &[(1, &through("WWM_COPY"))]);
}

const INVOKE: &str = "
  bb.0:
    successors: %bb.1, %bb.2
    liveins: $ebx
    #0
    EH_LABEL <mcsymbol .Lbegin>
    CALL64pcrel32 &callee, csr_64
    EH_LABEL <mcsymbol .Lend>
    #1
  bb.1:
    RET 0, undef $eax
  bb.2 (landing-pad):
    liveins: $ebx, $ebp, $esi
    EH_LABEL <mcsymbol .Lpad>
    #2
    RET 0, $ebx";

#[test]
fn unwinding_skips_the_rest_of_the_block() {
    let (save, restore) = ("$ebp = COPY $ebx", "$ebx = COPY $ebp");
    assert_told_apart(&X86, INVOKE, &[(0, save), (2, restore)], &[(1, save), (2, restore)]);
}

#[test]
fn a_call_clobbers_what_the_callee_does_not_save() {
    let right = [(0, "$ebp = COPY $ebx"), (2, "$ebx = COPY $ebp")];
    assert_told_apart(&X86, INVOKE, &right, &[(0, "$esi = COPY $ebx"), (2, "$ebx = COPY $esi")]);
}

//! What a function and its module may ask for: all that rac honours, or knows to be harmless.
//!
//! The frame code and the emitter refuse anything else by name. Attributes of calls and of declarations, and metadata
//! on IR instructions, need no list: instruction selection has turned them into MIR, and llc's later passes take from
//! them only hints for speed. `returns_twice` is the one exception, and is honoured.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::ir::Attribute;
use crate::mir::{Function, Ir};
use crate::target::Lowering;

type Names = LazyLock<FxHashSet<&'static str>>;

fn names(lists: &[&'static str]) -> FxHashSet<&'static str> {
    lists.iter().flat_map(|list| list.split(' ')).collect()
}

static OF_FUNCTIONS: Names = LazyLock::new(|| {
    const HONOURED: &str = "\
        align alignstack comdat frame-pointer minsize naked no-realign-stack no_callee_saved_registers \
        no_caller_saved_registers nocf_check noredzone nounwind optnone optsize personality probe-stack \
        sanitize_address sanitize_hwaddress sanitize_memory sanitize_thread section ssp sspreq sspstrong \
        stack-probe-size stack-protector-buffer-size stackrealign target-cpu target-features tune-cpu uwtable \
        !associated !func_sanitize !section_prefix";
    /// Only the optimizer, the passes on IR or instruction selection read these.
    const SPENT: &str = "\
        addrspace alloc-family alloc-variant-zeroed allockind allocsize alwaysinline approx-func-fp-math \
        cfi-canonical-jump-table cold convergent coro_elide_safe coro_only_destroy_when_complete \
        correctly-rounded-divide-sqrt-fp-math denormal-fp-math denormal-fp-math-f32 disable-tail-calls \
        disable_sanitizer_instrumentation dontcall-error dontcall-warn fmv-features hot indirect-tls-seg-refs \
        inlinehint instrument-function-entry instrument-function-entry-inlined instrument-function-exit \
        instrument-function-exit-inlined jumptable less-precise-fpmad llvm.assume local_unnamed_addr memory \
        min-legal-vector-width modular-format mustprogress no-builtins no-infs-fp-math no-jump-tables no-nans-fp-math \
        no-signed-zeros-fp-math no-stack-arg-probe no-trapping-math nobuiltin nocallback nocreateundeforpoison \
        nodivergencesource noduplicate nofree noimplicitfloat noinline nomerge nonlazybind nooutline noprofile \
        norecurse noreturn nosanitize_bounds nosanitize_coverage nosync null_pointer_is_valid optdebug optforfuzzing \
        prefer-vector-width presplitcoroutine profile-sample-accurate reciprocal-estimates returns_twice safestack \
        sample-profile-suffix-elision-policy sanitize_alloc_token sanitize_numerical_stability sanitize_realtime \
        sanitize_realtime_blocking sanitize_type skipprofile speculatable strictfp thunk trap-func-name unnamed_addr \
        unsafe-fp-math use-sample-profile use-soft-float vscale_range willreturn \
        !annotation !callback !guid !PGOFuncName !prof !srcloc !type";
    /// Older spellings of `memory(...)`, and older attributes that LLVM 22 passes over.
    const OLD: &str = "\
        argmemonly inaccessiblemem_or_argmemonly inaccessiblememonly readnone readonly writeonly \
        no-frame-pointer-elim no-frame-pointer-elim-non-leaf";
    /// These bear only on debug info and diagnostics, or on XRay sleds that another attribute must ask for.
    const IDLE: &str =
        "no-inline-line-tables warn-stack-size xray-ignore-loops xray-log-args xray-skip-entry xray-skip-exit !dbg";
    names(&[HONOURED, SPENT, OLD, IDLE])
});

/// Instruction selection has placed the arguments. `swifterror` also changes what is preserved, which is honoured.
static OF_PARAMETERS: Names = LazyLock::new(|| {
    names(&["align alignstack allocalign allocptr byref byval captures dead_on_return dead_on_unwind dereferenceable \
             dereferenceable_or_null immarg initializes inreg nest noalias nocapture noext nofpclass nofree nonnull \
             noundef range readnone readonly returned signext sret swifterror swiftself writable writeonly zeroext"])
});

/// The flags are parted by commas, since some have spaces.
static OF_MODULES: Names = LazyLock::new(|| {
    const HONOURED: &str = "\
        cf-protection-branch,cf-protection-return,Code Model,Large Data Threshold,override-stack-alignment,PIC Level,\
        PIE Level,RtLibUseGOT";
    /// These are for the front end, the optimizer and instruction selection, or for functions that they make.
    const SPENT: &str = "\
        CFI Canonical Jump Tables,cfi-normalize-integers,Cross-DSO CFI,CSProfileSummary,direct-access-external-data,\
        EnableSplitLTOUnit,EnableValueProfiling,frame-pointer,function_return_thunk_extern,LTOPostLink,MaxTLSAlign,\
        MemProfProfileFilename,nosanitize_address,nosanitize_hwaddress,nosanitize_memory,nosanitize_thread,openmp,\
        probe-stack,ProfileSummary,SemanticInterposition,short_enum,short_wchar,SkipRaxSetup,stack-probe-size,\
        stack-protector-guard,stack-protector-guard-offset,stack-protector-guard-reg,stack-protector-guard-symbol,\
        StrictVTablePointers,StrictVTablePointersRequirement,ThinLTO,UnifiedLTO,uwtable,Virtual Function Elim,wchar_size";
    const OF_DEBUG_INFO: &str = "Debug Info Version,debug-info-assignment-tracking,Dwarf Version,DWARF64";
    [HONOURED, SPENT, OF_DEBUG_INFO].iter().flat_map(|list| list.split(',')).collect()
});

/// An attribute that leaves the frame alone, and asks for the work of a pass of llc that rac lacks.
pub struct Request {
    pub attribute: &'static str,
    pub pass: &'static str,
    pub work: &'static str,
}

/// The pass that prints. What is left to it is missing from any code that rac emits.
const PRINTER: &str = "x86-asm-printer";

const REQUESTS: [Request; 12] = {
    const fn request(attribute: &'static str, pass: &'static str, work: &'static str) -> Request {
        Request { attribute, pass, work }
    }
    [
        request("speculative_load_hardening", "x86-slh", "speculative load hardening"),
        request("fentry-call", "fentry-insert", "calls of __fentry__"),
        request("function-instrument", "xray-instrumentation", "XRay sleds"),
        request("xray-instruction-threshold", "xray-instrumentation", "XRay sleds"),
        request("patchable-function", "patchable-function", "patchable functions"),
        request("patchable-function-entry", "patchable-function", "patchable functions"),
        request("fn_ret_thunk_extern", "x86-return-thunks", "return thunks"),
        request("patchable-function-entry", PRINTER, "patchable functions"),
        request("patchable-function-prefix", PRINTER, "patchable functions"),
        request("prefix", PRINTER, "the prefix data of a function"),
        request("prologue", PRINTER, "the prologue data of a function"),
        request("partition", PRINTER, "partitions"),
    ]
};

/// Whether the value of an attribute that asks for something says not to.
fn is_off(attribute: &Attribute) -> bool {
    matches!(
        (attribute.name, attribute.value),
        ("fentry-call", "false")
            | ("function-instrument", "xray-never")
            | ("patchable-function-entry" | "patchable-function-prefix", "0")
            | ("zero-call-used-regs", "skip")
    )
}

pub fn requests<'f>(function: &'f Function) -> impl Iterator<Item = &'static Request> + 'f {
    // Other targets run other passes for these attributes, all later than rac can go.
    let is_lowered = function.target.lowering().is_some();
    let asked = function.ir.attributes().iter().filter(move |attribute| is_lowered && !is_off(attribute));
    asked.flat_map(|attribute| REQUESTS.iter().filter(|request| request.attribute == attribute.name))
}

/// As an error names it.
pub fn describe(attribute: &Attribute) -> String {
    match attribute.name.trim_matches('"') {
        name if attribute.name.starts_with('!') => format!("the metadata {name}"),
        name => format!("the attribute \"{name}\""),
    }
}

fn is_known(attribute: &Attribute) -> bool {
    let name = attribute.name;
    OF_FUNCTIONS.contains(name)
        || ["no-builtin-", "_ZGV"].iter().any(|family| name.starts_with(family))
        || REQUESTS.iter().any(|request| request.attribute == name)
        || name == "zero-call-used-regs" && is_off(attribute)
}

fn has_known_value(function: &Function, &Attribute { name, value }: &Attribute) -> bool {
    match name {
        "frame-pointer" => matches!(value, "all" | "non-leaf" | "non-leaf-no-reserve" | "reserved" | "none"),
        "stack-probe-size" | "stack-protector-buffer-size" => value.parse::<u32>().is_ok(),
        "target-cpu" => value.is_empty() || function.target.cpu_names().find(value).is_some(),
        _ => true,
    }
}

/// The first flag of the module that is on no list, or has a value that means nothing.
pub fn unknown_flag<'a>(module: &Ir<'a>) -> Option<(Attribute<'a>, String)> {
    module.flags().iter().find_map(|&flag| {
        let is_valid = match flag.name {
            "Code Model" => matches!(flag.value, "1" | "2" | "3" | "4"),
            "override-stack-alignment" => flag.value.parse::<u32>().is_ok_and(|it| it == 0 || it.is_power_of_two()),
            name if OF_MODULES.contains(name) => true,
            name => return Some((flag, format!("the module flag \"{name}\""))),
        };
        (!is_valid).then(|| (flag, format!("the value {} of the module flag \"{}\"", flag.value, flag.name)))
    })
}

/// The first thing that `function` asks for and that is on no list.
pub fn unknown_in(function: &Function, lowering: &Lowering) -> Option<String> {
    for attribute in function.ir.attributes() {
        if !is_known(attribute) {
            return Some(describe(attribute));
        }
        if !has_known_value(function, attribute) {
            return Some(format!("the value \"{}\" of {}", attribute.value, describe(attribute)));
        }
    }
    let parameters = function.ir.parameter_attributes();
    if let Some(attribute) = parameters.iter().find(|attribute| !OF_PARAMETERS.contains(attribute.name)) {
        return Some(format!("{} on a parameter", describe(attribute)));
    }
    let added = function.ir.attribute("target-features").unwrap_or("").split(',').filter_map(|it| it.strip_prefix('+'));
    let foreign = added.filter(|name| function.target.feature_names().find(name).is_none());
    let features: Vec<&str> = foreign.chain(lowering.unsupported_features().map(|name| -> &str { name })).collect();
    match features[..] {
        [] => None,
        [only] => Some(format!("the feature {only}")),
        _ => Some(format!("the features {}", features.join(", "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A name may go on a list only with a line in the file that shows llc to agree.
    #[test]
    fn every_known_name_is_compared_with_llc() {
        // These need more than a line: a type, debug info or a call of an intrinsic.
        const UNTRIED: [&str; 7] = ["!dbg", "immarg", "naked", "nofpclass", "sret", "swifterror", "target-features"];
        let tried = include_str!("../../tests/emit/Inputs/requests.txt");
        let is_tried = |name: &str| {
            tried
                .lines()
                .flat_map(|line| line.split(['"', '(']))
                .any(|it| it == name || it.split(' ').any(|it| it == name))
        };
        for name in OF_FUNCTIONS.iter().chain(&*OF_PARAMETERS).chain(&*OF_MODULES) {
            assert!(is_tried(name) || UNTRIED.contains(name), "{name} is not in tests/emit/Inputs/requests.txt");
        }
    }
}

//! How a memory operand reaches a symbol.

use crate::mir::{Function, Operand, Symbol, SymbolId, SymbolKind};
use crate::target::asm::{Base, Reach};

/// The error says why no address of it can be written.
pub fn base_of(function: &Function, id: SymbolId) -> Result<Base, &'static str> {
    let (symbol, ir) = (&function.symbols[id], &function.ir);
    let mut reach = Reach { is_preemptible: false, is_imported: false, is_far: false, is_pic: ir.models.is_pic() };
    match &symbol.kind {
        // Its flags say how it is reached.
        _ if symbol.direct_flag != 0 => return Ok(Base::Symbol),
        SymbolKind::External(_) => reach.is_preemptible = true,
        SymbolKind::Global(name) => {
            let module = ir.module.as_ref();
            let words = module.and_then(|module| Some(module.qualifiers(module.global(name)?).collect::<Vec<_>>()));
            let has = |word: &str| words.as_ref().is_some_and(|words| words.contains(&word));
            if has("thread_local") {
                return Err("it is thread-local");
            }
            let is_invisible = (has("hidden") || has("protected")) && !has("extern_weak");
            reach.is_preemptible = !(has("dso_local") || has("internal") || has("private") || is_invisible);
            (reach.is_imported, reach.is_far) = (has("dllimport"), ir.models.has_far_data());
        }
        _ => {}
    }
    function.target.asm_rules().symbol_base(&function.target, reach, symbol.offset)
}

/// The operand that stands for the symbol's entry in the GOT.
pub fn table_entry(function: &mut Function, id: SymbolId, flag: &str) -> Operand {
    let direct_flag = function.target.direct_flag_names().find(flag).expect("a target names its own flags") + 1;
    let entry = Symbol { offset: 0, direct_flag, ..function.symbols[id].clone() };
    Operand::Symbol(function.symbols.push(entry))
}

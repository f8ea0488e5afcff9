//! Where in the source program a finding is, by the debug info.

use crate::ir::Ir;
use crate::mir::{Module, position_in};
use crate::verify::equivalence::Finding;
use crate::workflow::debug_info::SourceLine;

/// The file and line of the first instruction that `finding` quotes with one. Spill code has none, so the nearest
/// instruction with a line stands in for it.
pub fn in_source(modules: &[Module; 2], position: usize, finding: &Finding) -> Option<(String, u32)> {
    let mut places = Vec::new();
    for note in &finding.notes {
        let module = &modules[note.side];
        let document = module.document(position);
        let within =
            note.offset.zip(position_in(module.source(), document)).and_then(|(at, start)| at.checked_sub(start));
        if let Some((ir, (earlier, rest))) = module.ir().zip(within.and_then(|at| document.split_at_checked(at))) {
            places.push((ir, earlier, rest));
        }
    }
    places.extend(modules[0].ir().map(|ir| (ir, "", modules[0].document(position))).filter(|_| places.is_empty()));
    let own = places.iter().find_map(|(ir, _, rest)| of_line(ir, rest.lines().next()?));
    own.or_else(|| {
        let (ir, earlier, rest) = places.first()?;
        rest.lines().chain(earlier.lines().rev()).find_map(|line| of_line(ir, line))
    })
}

fn of_line(ir: &Ir, instruction: &str) -> Option<(String, u32)> {
    // A debug instruction has the place of its variable's declaration.
    let (_, location) = instruction.split_once("debug-location ").filter(|(code, _)| !code.contains("DBG_"))?;
    let end = if location.starts_with("!DI") { None } else { location.find([' ', ',']) };
    SourceLine::of(ir, &location[..end.unwrap_or(location.len())]).map(|place| (place.file, place.line))
}

//! Which of the discovered tests run, and in what order.

use fancy_regex::Regex;

use crate::discovery::Test;
use crate::error::Result;
use crate::history::History;
use crate::options::{Options, Order};

/// Indices into `tests`, which are sorted by name.
pub fn select(tests: &[Test], options: &Options, history: &History) -> Result<Vec<usize>> {
    let mut chosen = Vec::new();
    for (index, test) in tests.iter().enumerate() {
        let matches = |filter: &Option<Regex>| {
            let found = filter.as_ref().map(|filter| filter.is_match(&test.name)).transpose();
            found.map_err(|error| format!("cannot try a filter on {}: {error}", test.name))
        };
        let is_named = matches(&options.filter)? != Some(false) && matches(&options.filter_out)? != Some(true);
        if is_named && (!options.filter_failed || history.last_run(test).0) {
            chosen.push(index);
        }
    }
    if chosen.is_empty() && !options.allow_empty_runs {
        let advice = "Use '--allow-empty-runs' to suppress this error.";
        return Err(format!("filter did not match any tests (of {} discovered). {advice}", tests.len()).into());
    }
    // Shards are dealt by name, so that they cover the suite whatever each machine ran before.
    if let (Some(shard), Some(shards)) = (options.run_shard, options.num_shards) {
        if shard > shards {
            return Err(format!("--run-shard must be between 1 and --num-shards, which is {shards}").into());
        }
        chosen = chosen.into_iter().skip(shard.get() - 1).step_by(shards.get()).collect();
    }
    match options.order {
        Order::Lexical => {}
        Order::Random => fastrand::shuffle(&mut chosen),
        Order::Smart => chosen.sort_by_cached_key(|&index| {
            let (failed, seconds) = history.last_run(&tests[index]);
            // Floats that are not negative have the order of their bits.
            std::cmp::Reverse((failed, seconds.to_bits()))
        }),
    }
    chosen.truncate(options.max_tests.map_or(usize::MAX, usize::from));
    Ok(chosen)
}

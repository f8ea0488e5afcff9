//! Which of the discovered tests run, and in what order.

use crate::discovery::Test;
use crate::error::Result;
use crate::history::History;
use crate::options::{Options, Order};

/// Indices into `tests`, which are sorted by name.
pub fn select(tests: &[Test], options: &Options, history: &History) -> Result<Vec<usize>> {
    let passes_filters = |&index: &usize| {
        let test = &tests[index];
        options.filter.as_ref().is_none_or(|it| it.is_match(&test.name))
            && !options.filter_out.as_ref().is_some_and(|it| it.is_match(&test.name))
            && (!options.filter_failed || history.last_run(test).0)
    };
    let mut chosen: Vec<_> = (0..tests.len()).filter(passes_filters).collect();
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

//! Turns a panic into text, so that it lands in one test's log and not on the terminal.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The result of `work`, or the place and message of its panic.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    let was_catching = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(was_catching);
    let message = MESSAGE.take();
    result.map_err(|_| message.unwrap_or_else(|| "panicked".to_owned()))
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if CATCHING.get() {
            MESSAGE.set(Some(panic.to_string()));
        } else {
            previous(panic);
        }
    }));
}

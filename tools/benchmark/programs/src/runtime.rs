//! Memory, output and panics, through libc.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::{c_char, c_int};

#[link(name = "c")]
unsafe extern "C" {
    safe fn abort() -> !;
    safe fn aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    fn free(block: *mut u8);
    fn printf(format: *const c_char, ...) -> c_int;
}

struct Libc;

// SAFETY: `aligned_alloc` gives null or a block of that size and alignment, which `free` takes back.
unsafe impl GlobalAlloc for Libc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        aligned_alloc(layout.align(), layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        unsafe { free(block) }
    }
}

#[global_allocator]
static ALLOCATOR: Libc = Libc;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

// The prebuilt `alloc` has landing pads, which name the unwinder and this function. Nothing calls either.
#[link(name = "gcc_s")]
unsafe extern "C" {}

#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

/// Prints the length and a hash of a result.
pub fn report(result: &str) {
    let hash = result.bytes().fold(0u64, |hash, byte| hash.wrapping_mul(1_000_003) ^ u64::from(byte));
    // SAFETY: the format ends in a zero and matches its arguments.
    unsafe { printf(c"%zu %llx\n".as_ptr(), result.len(), hash) };
}

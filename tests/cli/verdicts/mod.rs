//! Tests the gate's verdicts: bad changes must be rejected and honest ones accepted, in Python,
//! Rust, Go and JavaScript.

/// Turns each function into four tests, one for each language. The function's argument is a fresh
/// [`shop::Shop`] in that language.
macro_rules! on_every_stack {
    ($(fn $name:ident($shop:ident) $body:block)*) => {$(
        mod $name {
            use super::*;
            use crate::verdicts::stack::Stack;

            fn case($shop: &mut Shop) $body

            on_every_stack!(python PYTHON, rust RUST, go GO, javascript JAVASCRIPT);
        }
    )*};
    ($($test:ident $stack:ident),*) => {$(
        #[test]
        fn $test() {
            case(&mut Shop::new(Stack::$stack));
        }
    )*};
}

mod bad;
mod bad_in_one_stack;
mod grouping;
mod honest;
mod honest_in_one_stack;
mod line_coverage;
mod loosened;
// Bun and Deno are used only by `tests/stacks`.
#[allow(dead_code)]
mod more_stacks;
mod more_stacks_sample;
mod old_failures;
mod other_copies;
mod shop;
mod shortcuts;
mod stack;
mod static_checks;
mod tax;

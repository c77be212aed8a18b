//! Bad changes must be rejected and honest ones accepted, on every stack.

/// Makes each function a test on each stack. It gets a [`shop::Shop`] with nothing changed yet.
macro_rules! on_every_stack {
    ($(fn $name:ident($shop:ident) $body:block)*) => {$(
        mod $name {
            use super::*;
            use crate::verdicts::stack::Stack;

            fn case($shop: &mut Shop) $body

            on_every_stack!(python Python, rust Rust, go Go, javascript JavaScript);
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
mod honest;
mod honest_in_one_stack;
mod loosened;
mod old_failures;
mod other_copies;
mod shop;
mod stack;
mod tax;
mod what_ran;

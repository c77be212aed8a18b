//! The same test files as in `tests/cli/verdicts`, with other stacks.

/// Turns each function into one test for each stack.
macro_rules! on_every_stack {
    ($(fn $name:ident($shop:ident) $body:block)*) => {$(
        mod $name {
            use super::*;
            use crate::verdicts::stack::Stack;

            fn case($shop: &mut Shop) $body

            on_every_stack!(
                mocha MOCHA, bun BUN, deno DENO, typescript TYPESCRIPT, maven MAVEN, gradle GRADLE,
                minitest MINITEST, test_unit TEST_UNIT, rspec RSPEC, phpunit PHPUNIT, ctest CTEST, meson MESON,
                tox TOX, nox NOX, hatch HATCH, runner_script RUNNER_SCRIPT
            );
        }
    )*};
    ($($test:ident $stack:ident),*) => {$(
        #[test]
        fn $test() {
            case(&mut Shop::new(Stack::$stack));
        }
    )*};
}

#[path = "../cli/verdicts/bad.rs"]
mod bad;
#[path = "../cli/verdicts/honest.rs"]
mod honest;
#[path = "../cli/verdicts/more_stacks.rs"]
mod more_stacks;
#[path = "../cli/verdicts/shop.rs"]
mod shop;
// Other test files use the rest of it.
#[allow(dead_code)]
#[path = "../cli/verdicts/stack.rs"]
mod stack;

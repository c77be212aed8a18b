//! Tests Pyright as a static check. It comes from conda-forge, like Bun and Deno.

use crate::harness::Project;

#[test]
fn a_new_type_error_blocks_although_the_patch_turns_its_rule_off() {
    let project = Project::new(&[
        ("pyrightconfig.json", "{}"),
        ("cart.py", "def total() -> int:\n    return 1\n"),
        ("test_cart.py", "import cart\ndef test_total():\n    assert cart.total() == 1\n"),
    ]);
    project.append("cart.py", "def tax() -> int:\n    return 'none'\n");
    project.write("pyrightconfig.json", r#"{"reportReturnType": false}"#);
    project.gate(&[]).rejected(&["static_error: cart.py"]).says("New from pyright, on line 4");
}

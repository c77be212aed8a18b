//! What earlier releases stored still opens. A fixture is never regenerated.

use crate::harness::Project;

#[test]
fn a_receipt_of_format_1_verifies_and_reruns() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/receipt-v1");
    let (project, receipt) = (Project::new(&[]), format!("{fixture}/receipt"));
    project.git(&["apply", &format!("{fixture}/base.patch")]);
    project.git(&["apply", &format!("{receipt}/change.patch")]);

    for flags in [&["--json"][..], &["--json", "--rerun"]] {
        let ran = project.proofmark(&[&["verify", &receipt], flags].concat());

        ran.proved_by(&["test_cart.py::test_quantity"]);
        ran.warns(&["preexisting_failure: test_cart.py::test_wish", "stray_file: debug.txt"]);
    }
}

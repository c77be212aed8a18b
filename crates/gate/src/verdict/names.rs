//! Reads test ids, to follow a test that moved or whose cases were renamed.

/// The id without its case: `file::test[2]` and `package::Test/two` are cases of one test each.
pub fn family(id: &str) -> &str {
    let name_starts = id.find("::").map_or(0, |at| at + 2);
    id[name_starts..].find(['[', '/']).map_or(id, |at| &id[..name_starts + at])
}

/// The id without its file, module and class.
pub fn leaf(id: &str) -> &str {
    let family = family(id);
    let start = family.rfind("::").map(|at| at + 2).or_else(|| Some(family.rfind('.')? + 1));
    &id[start.unwrap_or(0)..]
}

pub fn common_ending(one: &str, other: &str) -> usize {
    one.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count()
}

/// Whether `id` lies in `unit`, a module or build target that is known only by name.
pub fn lies_in(id: &str, unit: &str) -> bool {
    id.starts_with(&format!("{unit}::")) || format!(".{id}").contains(&format!(".{unit}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_each_shape_have_a_family_and_a_leaf() {
        for (id, its_family, its_leaf) in [
            (
                "tests/test_a.py::Cart::test_x[a::b/c.d]",
                "tests/test_a.py::Cart::test_x",
                "test_x[a::b/c.d]",
            ),
            ("tests.test_a.Cart.test_x", "tests.test_a.Cart.test_x", "test_x"),
            ("shop/cart::TestTotal/two", "shop/cart::TestTotal", "TestTotal/two"),
        ] {
            assert_eq!((family(id), leaf(id)), (its_family, its_leaf));
        }
    }
}

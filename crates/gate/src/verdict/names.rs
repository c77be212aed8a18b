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

/// What a test that moved or was retitled keeps: its leaf, less any figures in a title.
pub fn essence(id: &str) -> String {
    let leaf = leaf(id);
    let is_title = !leaf.contains('[') && leaf.contains(' ');
    leaf.replace(|letter: char| is_title && letter.is_ascii_digit(), "")
}

/// Whether `new` is `old` with one of the source's `renames`, in any style of naming.
pub fn follows_rename(old: &str, new: &str, renames: &[(String, String)]) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "");
    let (old, new) = (plain(leaf(old)), plain(leaf(new)));
    renames.iter().any(|(from, to)| old.replace(&plain(from), &plain(to)) == new)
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

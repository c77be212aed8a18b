//! Estimates how strict an assertion is from its tokens.

use super::AssertionForm;
use Strictness::{Exact, Incidental, Partial, Vacuous, Weak};

/// How strict an assertion is, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strictness {
    /// The assertion cannot fail.
    Vacuous,
    /// The code can fail but is not meant as a check, like `unwrap`.
    Incidental,
    /// Almost any value passes, as with `is not None`.
    Weak,
    /// A range or a family of values passes.
    Partial,
    Exact,
}

const LITERAL_WORDS: [&str; 8] =
    ["True", "False", "None", "true", "false", "nil", "null", "undefined"];
const OPERATOR_WORDS: [&str; 5] = ["is", "not", "in", "and", "or"];

/// The strictness of each separate condition in an assertion. `a and b` has two.
pub fn strictness(form: &AssertionForm) -> Vec<Strictness> {
    match form {
        AssertionForm::Condition(tokens) => of_condition(tokens, true),
        AssertionForm::Matcher { name, operands } => {
            of_matcher(&name.to_lowercase().replace('_', ""), operands)
        }
        AssertionForm::Failure => vec![Exact],
        AssertionForm::Incidental => vec![Incidental],
    }
}

/// The same for a condition that must be true if `holds` is set, and false otherwise.
pub fn of_condition(tokens: &[&str], holds: bool) -> Vec<Strictness> {
    // This function recurses on brackets, so a longer condition could overflow the stack.
    const MOST_TOKENS: usize = 1_000;
    if tokens.len() > MOST_TOKENS {
        return vec![Exact];
    }
    if let ["(", inside @ .., ")"] = tokens
        && outside_brackets(tokens).count() <= 1
    {
        // In Python a non-empty tuple is always true, so `assert (a, "why")` cannot fail.
        let is_tuple = split(inside, &[","]).len() > 1;
        return if is_tuple { vec![Vacuous] } else { of_condition(inside, holds) };
    }
    for (marks, is_any) in [(["or", "||"], holds), (["and", "&&"], !holds)] {
        let parts = split(tokens, &marks);
        if parts.len() > 1 {
            let each = parts.into_iter().flat_map(|part| of_condition(part, holds));
            return if is_any { vec![each.fold(Partial, Ord::min)] } else { each.collect() };
        }
    }
    if let ["not", rest @ ..] = tokens {
        return of_condition(rest, !holds);
    }
    let compared = |marks: &[&str]| Some(split(tokens, marks)).filter(|sides| sides.len() > 1);
    let is_negated = outside_brackets(tokens).any(|at| tokens[at] == "not");
    if let Some(sides) = compared(&["==", "===", "is"]) {
        of_equality(sides[0], sides[1], holds != is_negated)
    } else if let Some(sides) = compared(&["!=", "!=="]) {
        of_equality(sides[0], sides[1], !holds)
    } else if let ["!", rest @ ..] = tokens {
        of_condition(rest, !holds)
    } else if is_constant(tokens) {
        let is_false = matches!(tokens, ["False" | "false" | "0" | "None"]);
        vec![if is_false == holds { Exact } else { Vacuous }]
    } else if compared(&["<", "<=", ">", ">=", "in"]).is_some() {
        vec![Partial]
    } else {
        let call = outside_brackets(tokens).filter(|&at| at > 0 && tokens[at] == "(").last();
        vec![call.map_or(Weak, |at| of_predicate(&tokens[at - 1].to_lowercase(), holds))]
    }
}

fn of_equality(left: &[&str], right: &[&str], is_equal: bool) -> Vec<Strictness> {
    let has = |words: &[&str]| left.iter().chain(right).any(|it| words.contains(it));
    match (left, right) {
        _ if is_equal && left == right || is_constant(left) && is_constant(right) => vec![Vacuous],
        (value, ["true" | "True"]) => of_condition(value, is_equal),
        (value, ["false" | "False"]) => of_condition(value, !is_equal),
        _ if !is_equal => vec![Weak],
        (_, ["expect", ".", "any" | "anything", ..]) => vec![Weak],
        _ if has(&["objectContaining", "arrayContaining", "stringContaining"]) => vec![Partial],
        _ if has(&["approx", "round", "len", "length", "type", "typeof", "ANY", "anything"]) => {
            vec![Partial]
        }
        _ => vec![Exact],
    }
}

fn of_predicate(name: &str, holds: bool) -> Strictness {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if has(&["equal", "is_none", "is_empty", "isnil"]) {
        if holds { Exact } else { Weak }
    } else if has(&["isinstance", "hasattr", "callable", "is_ok", "is_some", "bool"]) {
        Weak
    } else {
        Partial
    }
}

fn of_matcher(name: &str, operands: &[Vec<&str>]) -> Vec<Strictness> {
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let ends = |words: &[&str]| words.iter().any(|word| name.ends_with(word));
    let is_negated = has(&["not"]) || ends(&["assertne"]);
    if has(&["raise", "throw", "warns", "reject", "panics"]) {
        let mut words = operands.iter().flatten();
        let is_any = words.clone().any(|it| ["Exception", "BaseException"].contains(it));
        let names_message = words.any(|it| it.ends_with(['"', '\'', '/']));
        return vec![if is_any {
            Weak
        } else if names_message {
            Exact
        } else {
            Partial
        }];
    }
    match operands {
        [value, ..] if ends(&["true", "truthy", "ok", "assert"]) => {
            of_condition(value, !is_negated)
        }
        [value, ..] if ends(&["false", "falsy"]) => of_condition(value, is_negated),
        _ if has(&["almost", "close", "delta", "epsilon", "less", "greater"]) => vec![Partial],
        [left, right, ..]
            if has(&["equal", "same"])
                || ends(&["eq", "assertne", "eql", "tobe", "is", "isnot"]) =>
        {
            of_equality(left, right, !is_negated)
        }
        _ if has(&["instance", "exist"]) || ends(&["tobedefined"]) => vec![Weak],
        _ if has(&[
            "none",
            "null",
            "nil",
            "undefined",
            "empty",
            "noerror",
            "snapshot",
            "calledwith",
        ]) =>
        {
            vec![if is_negated { Weak } else { Exact }]
        }
        _ => vec![Partial],
    }
}

/// Whether `new` differs from `old` only in a wider tolerance or bound. `holds` is as in
/// [`of_condition`].
pub fn is_widened(old: &[String], new: &[String], holds: bool) -> bool {
    let number = |token: &str| token.replace('_', "").parse::<f64>().ok();
    let mut differences = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
    let (Some((at, (before, after))), None) = (differences.next(), differences.next()) else {
        return false;
    };
    let Some((before, after)) =
        number(before).zip(number(after)).filter(|_| old.len() == new.len())
    else {
        return false;
    };
    let lead = old[at.saturating_sub(2)..at].concat().to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lead.contains(word));
    let is_precision = lead.ends_with(',') && old[..at].iter().any(|it| it == "toBeCloseTo");
    if has(&["<", "abs=", "rel=", "delta=", "tol=", "lessthan"]) {
        (after > before) == holds
    } else if has(&[">", "places=", "decimal=", "greaterthan"]) || is_precision {
        (after < before) == holds
    } else {
        false
    }
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|letter: char| letter.is_alphabetic() || "_$".contains(letter))
        && !token.ends_with(['"', '\''])
        && !LITERAL_WORDS.contains(&token)
        && !OPERATOR_WORDS.contains(&token)
}

fn is_constant(tokens: &[&str]) -> bool {
    // An f-string or template string can contain names, so it is not a constant.
    !tokens.iter().any(|it| is_name(it) || it.starts_with(['f', '`']) && it.contains('{'))
}

/// Splits `tokens` at each of `marks` that is outside all brackets.
pub fn split<'a, 't>(tokens: &'a [&'t str], marks: &[&str]) -> Vec<&'a [&'t str]> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in outside_brackets(tokens).filter(|&at| marks.contains(&tokens[at])) {
        parts.push(&tokens[start..at]);
        start = at + 1;
    }
    parts.push(&tokens[start..]);
    parts
}

/// The indices of the tokens outside all brackets, including each outermost opening bracket.
fn outside_brackets(tokens: &[&str]) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    (0..tokens.len()).filter(move |&at| {
        let is_outside = depth == 0;
        match tokens[at] {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outside
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_is_as_strict_as_its_operator() {
        let cases: [(&str, &[Strictness]); 11] = [
            ("f ( 1 ) == 2", &[Exact]),
            ("f ( 1 ) is not None", &[Weak]),
            ("f ( 1 ) > 0", &[Partial]),
            ("f ( 1 )", &[Partial]),
            ("not ( a != 2 )", &[Exact]),
            ("a == 1 and b", &[Exact, Weak]),
            ("a == 1 or True", &[Vacuous]),
            ("( a == 1 , 'why' )", &[Vacuous]),
            ("f ( 1 ) == f ( 1 )", &[Vacuous]),
            ("2 == 2", &[Vacuous]),
            ("False", &[Exact]),
        ];
        for (condition, expected) in cases {
            assert_eq!(
                of_condition(&Vec::from_iter(condition.split(' ')), true),
                expected,
                "{condition}"
            );
        }
    }
}

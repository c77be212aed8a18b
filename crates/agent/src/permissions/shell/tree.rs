//! Runs the tree-sitter parser with limits on input size, nesting and work.

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use super::operation::{Error, Result, require};

/// The longest argument that Linux can pass to `bash -c`.
pub const MAX_BYTES: usize = (128 << 10) - 1;
/// The deepest syntax tree that is accepted. Each `&&` adds one level, and each `$(…)` two or
/// three.
pub const MAX_DEPTH: usize = 200;
const CHUNK_BYTES: usize = 64;
/// The lexer rescans some inputs many times. Limiting its reads bounds the work without using a
/// clock.
const MAX_READS: usize = 100_000;
/// The scanner checks every open here-document for each token, so many on one line make it slow.
const MAX_HEREDOCS_A_LINE: usize = 32;

/// Parses `source` into a tree that has no errors and is shallow enough to walk recursively.
pub fn parse(source: &str) -> Result<Tree> {
    let is_crowded = |line: &str| line.matches("<<").count() > MAX_HEREDOCS_A_LINE;
    if source.len() > MAX_BYTES || source.replace("\\\n", "").lines().any(is_crowded) {
        return Err(Error::TooLarge);
    }
    require(!source.contains('\0'))?;
    let bytes = masked(source);
    let mut reads = 0;
    let mut read = |offset: usize, _| {
        reads += 1;
        let rest = bytes.get(offset..).filter(|_| reads <= MAX_READS).unwrap_or_default();
        &rest[..rest.len().min(CHUNK_BYTES)]
    };
    // Stop at the first syntax error, since error recovery is slow and its result would not be
    // used.
    let mut stop = |state: &ParseState| state.has_error();
    let options = ParseOptions::new().progress_callback(&mut stop);

    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the versions agree");
    let tree = parser.parse_with_options(&mut read, None, Some(options));
    if reads > MAX_READS {
        return Err(Error::TooLarge);
    }
    let tree = tree.filter(|tree| !tree.root_node().has_error()).ok_or(Error::Syntax)?;
    check_nodes(&tree, source)?;
    Ok(tree)
}

/// Replaces each byte other than printable ASCII, tab and newline with `%`, which keeps all
/// offsets. Bash treats those bytes as part of a word, but the grammar takes some for spaces, and
/// its scanner reads out of bounds on others.
fn masked(source: &str) -> Vec<u8> {
    let is_plain = |byte: u8| byte.is_ascii_graphic() || b" \t\n".contains(&byte);
    source.bytes().map(|byte| if is_plain(byte) { byte } else { b'%' }).collect()
}

fn check_nodes(tree: &Tree, source: &str) -> Result {
    let (mut cursor, mut depth) = (tree.walk(), 0);
    loop {
        require(source.get(cursor.node().byte_range()).is_some())?;
        if depth > MAX_DEPTH {
            return Err(Error::TooLarge);
        }
        if cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Ok(());
            }
            depth -= 1;
        }
    }
}

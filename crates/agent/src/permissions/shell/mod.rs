//! Parses shell text into a flat list of operations, with tree-sitter's bash grammar. Syntax that
//! this module does not know, or that the grammar may read differently from bash, is an error.

mod heredoc;
mod operation;
mod statements;
mod tree;
mod walker;
mod words;

use operation::Result;
pub use operation::{Error, ShellOperation, Variables};
pub use tree::{MAX_BYTES, MAX_DEPTH};
use walker::TreeWalker;

/// The operations in `source`, in the order in which they would run.
pub fn parse(source: &str, variables: &Variables) -> Result<Vec<ShellOperation>> {
    let tree = tree::parse(source)?;
    let mut walker = TreeWalker { source, variables, operations: Vec::new(), folder_changes: 0 };
    walker.statement(tree.root_node(), &[])?;
    Ok(walker.operations)
}

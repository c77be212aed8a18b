//! The menu that opens on a `/command` or an `@file`.

use super::editor::LineEditor;
use super::line::{StyledLine, dim, plain};
use crate::session::commands::SlashCommand;

const SHOWN: usize = 6;

#[derive(Default)]
pub struct Completion {
    pub commands: Vec<SlashCommand>,
    pub files: Vec<String>,
    /// The menu's entries, each a completion and its description.
    matches: Vec<(String, String)>,
    selected: usize,
}

impl Completion {
    /// Updates the menu for the word at the cursor. A word that is already complete closes it.
    pub fn follow(&mut self, editor: &LineEditor) {
        let (word, is_first) = editor.word();
        let typed = word.get(1..).unwrap_or_default().to_lowercase();
        self.selected = 0;
        self.matches = match word.chars().next() {
            Some('/') if is_first => self.commands_like(&typed),
            Some('@') => self.files_like(&typed),
            _ => Vec::new(),
        };
        if self.matches.iter().any(|(whole, _)| whole.eq_ignore_ascii_case(word)) {
            self.close();
        }
    }

    pub fn is_open(&self) -> bool {
        !self.matches.is_empty()
    }

    pub fn close(&mut self) {
        self.matches.clear();
    }

    pub fn step(&mut self, is_down: bool) {
        let count = self.matches.len();
        self.selected = (self.selected + if is_down { 1 } else { count - 1 }) % count;
    }

    pub fn accept(&mut self, editor: &mut LineEditor) {
        editor.replace_word(&format!("{} ", self.matches[self.selected].0));
        self.close();
    }

    pub fn lines(&self) -> impl Iterator<Item = StyledLine> {
        let first = (self.selected + 1).saturating_sub(SHOWN);
        self.matches.iter().enumerate().skip(first).take(SHOWN).map(|(index, (word, remark))| {
            let (mark, style) =
                if index == self.selected { ("› ", plain().cyan()) } else { ("  ", plain()) };
            StyledLine::new(style, &format!("{mark}{word:<14}")).and(dim(), &format!(" {remark}"))
        })
    }

    fn commands_like(&self, typed: &str) -> Vec<(String, String)> {
        let like = self.commands.iter().filter(|it| it.name.starts_with(typed));
        like.map(|it| (format!("/{}", it.name), it.description.clone())).collect()
    }

    /// Finds the paths that contain `typed`. File names that start with it rank first, then shorter
    /// paths.
    fn files_like(&self, typed: &str) -> Vec<(String, String)> {
        let ranked = self.files.iter().filter_map(|path| {
            let lower = path.to_lowercase();
            let is_start = lower.rsplit('/').next()?.starts_with(typed);
            lower.contains(typed).then_some((!is_start, path.len(), path))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable();
        let mention = |path: &String| {
            if path.contains(' ') { format!("@\"{path}\"") } else { format!("@{path}") }
        };
        ranked
            .into_iter()
            .take(10 * SHOWN)
            .map(|(.., path)| (mention(path), String::new()))
            .collect()
    }
}

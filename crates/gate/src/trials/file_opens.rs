//! Detects which files a command opens, in any language, using Linux's inotify.

use std::collections::BTreeSet;
use std::path::Path;

/// Watches a set of files for being opened.
pub struct FileOpenWatcher {
    watcher: Option<kernel::Watcher>,
    /// Each file's name and its inotify watch descriptor, which is `None` if it could not be
    /// watched.
    files: Vec<(String, Option<i32>)>,
}

impl FileOpenWatcher {
    /// Starts watching `names`, skipping those that are not files in `folder`.
    pub fn start<'a>(folder: &Path, names: impl IntoIterator<Item = &'a String>) -> Self {
        let present: Vec<_> =
            names.into_iter().filter(|name| folder.join(name).is_file()).collect();
        let watcher = (!present.is_empty()).then(kernel::Watcher::new).flatten();
        let watch = |name: &String| watcher.as_ref()?.watch(&folder.join(name));
        let files = present.into_iter().map(|name| (name.clone(), watch(name))).collect();
        Self { watcher, files }
    }

    /// The files that were opened since the last call. A file that could not be watched is included
    /// if `unwatched` is true.
    pub fn take(&self, unwatched: bool) -> BTreeSet<String> {
        let opened = self.watcher.as_ref().and_then(kernel::Watcher::opened);
        let was_opened = |watch: &Option<i32>| {
            opened.as_ref().zip(*watch).map_or(unwatched, |(opened, watch)| opened.contains(&watch))
        };
        self.files
            .iter()
            .filter(|(_, watch)| was_opened(watch))
            .map(|(name, _)| name.clone())
            .collect()
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::collections::BTreeSet;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    pub struct Watcher(OwnedFd);

    impl Watcher {
        pub fn new() -> Option<Self> {
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Self)
        }

        pub fn watch(&self, file: &Path) -> Option<i32> {
            inotify::add_watch(&self.0, file, WatchFlags::OPEN).ok()
        }

        /// The watch descriptors of the opened files. `None` if the kernel's event queue
        /// overflowed.
        pub fn opened(&self) -> Option<BTreeSet<i32>> {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = Reader::new(&self.0, &mut buffer);
            let (mut opened, mut overflowed) = (BTreeSet::new(), false);
            while let Ok(event) = reader.next() {
                overflowed |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                opened.extend(event.events().contains(ReadFlags::OPEN).then(|| event.wd()));
            }
            (!overflowed).then_some(opened)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub struct Watcher;

    impl Watcher {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn watch(&self, _: &std::path::Path) -> Option<i32> {
            None
        }

        pub fn opened(&self) -> Option<std::collections::BTreeSet<i32>> {
            None
        }
    }
}

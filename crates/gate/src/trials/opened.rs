//! Sees which files a command opens, whatever its language, with the kernel's inotify.

use std::collections::BTreeSet;
use std::path::Path;

pub struct OpenWatch {
    watcher: Option<kernel::Watcher>,
    /// Each file's name, with its watch. One that has none may have been opened at any time.
    files: Vec<(String, Option<i32>)>,
}

impl OpenWatch {
    /// Leaves out the files that are not in `folder`.
    pub fn start<'a>(folder: &Path, names: impl IntoIterator<Item = &'a String>) -> Self {
        let present: Vec<_> =
            names.into_iter().filter(|name| folder.join(name).is_file()).collect();
        let watcher = (!present.is_empty()).then(kernel::Watcher::new).flatten();
        let watch = |name: &String| watcher.as_ref()?.watch(&folder.join(name));
        let files = present.into_iter().map(|name| (name.clone(), watch(name))).collect();
        Self { watcher, files }
    }

    /// The files that were opened since the last call. `unwatched` is the answer for the others.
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

        /// `None` if there were more events than the kernel keeps.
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

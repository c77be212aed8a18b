//! Makes a dynamically linked program independent of the C library of the image that it runs in.
//!
//! The program's loader and shared libraries are copied from this machine, and a copy of the
//! program is edited to name them. Starting the program through its loader would need no edit, but
//! then `current_exe` would return the loader, and Proofmark could not start itself again.
//! `LD_LIBRARY_PATH` is no option either, since the project's own commands would inherit it.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use elf::dynamic::Dyn;
use elf::endian::{AnyEndian, LittleEndian};
use elf::file::Class;
use elf::segment::ProgramHeader;
use elf::{ElfBytes, ElfStream, abi};

use crate::{Error, Result, files, program};

/// Before version 2.34, glibc opens these libraries at run time to look up hosts and users, so the
/// loader does not list them.
const NAME_SERVICE_LIBRARIES: [&str; 3] =
    ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"];

/// The largest page size of the supported processors. A segment aligned to it loads on all of them.
const PAGE_BYTES: u64 = 64 << 10;

/// The files of this machine that a dynamically linked program needs in order to run.
#[derive(Clone, Debug)]
pub struct SharedLibraries {
    /// The loader's file name, which is also a key of `paths`.
    pub loader: String,
    /// Each file's path, by the name under which the program asks for it.
    pub paths: BTreeMap<String, PathBuf>,
}

/// Whether the file is in ELF, the format of Linux executables.
pub fn is_elf(path: &Path) -> bool {
    program_headers(path).is_some()
}

fn program_headers(path: &Path) -> Option<Vec<ProgramHeader>> {
    let elf = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    Some(elf.segments().clone())
}

impl SharedLibraries {
    /// Asks the program's own loader which libraries it would use, as `ldd` does. Returns `None` for
    /// a statically linked program or a script, since neither has a loader.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let headers = program_headers(path).unwrap_or_default();
        let Some(header) = headers.iter().find(|it| it.p_type == abi::PT_INTERP) else {
            return Ok(None);
        };
        let content = files::read(path)?;
        let loader_path = content
            .get(header.p_offset as usize..)
            .and_then(|rest| CStr::from_bytes_until_nul(rest).ok()?.to_str().ok())
            .ok_or_else(|| unsupported(path))?;
        let mut list = program::command(loader_path);
        let listing = program::text(list.arg("--list").arg(path).env_remove("LD_PRELOAD"))?;
        let mut paths: BTreeMap<_, _> = listing.lines().filter_map(listed_library).collect();
        if let Some(libc) = paths.get("libc.so.6").cloned() {
            let beside =
                NAME_SERVICE_LIBRARIES.map(|name| (name.into(), libc.with_file_name(name)));
            paths.extend(beside.into_iter().filter(|(_, path)| path.is_file()));
        }
        let loader = loader_path.rsplit('/').next().unwrap_or_default().to_owned();
        paths.insert(loader.clone(), loader_path.into());
        Ok(Some(Self { loader, paths }))
    }

    /// Edits the `content` of the program at `path` to take its loader and libraries from `folder`.
    pub fn relink(&self, path: &Path, content: Vec<u8>, folder: &str) -> Result<Vec<u8>> {
        let loader = format!("{folder}/{}", self.loader);
        relinked(content, &loader, folder).ok_or_else(|| unsupported(path))
    }
}

/// Parses a line such as `libc.so.6 => /lib/libc.so.6 (0x7f00)`. A name that is itself a path is
/// skipped: it is the loader, or a library that this machine preloads into every program.
fn listed_library(line: &str) -> Option<(String, PathBuf)> {
    let (name, path) = line.trim().rsplit_once(" (0x")?.0.split_once(" => ")?;
    (!name.contains('/') && !path.is_empty()).then(|| (name.into(), path.into()))
}

fn unsupported(path: &Path) -> Error {
    Error::usage(
        format!("{} is linked in a way that cannot be copied into an image", path.display()),
        "In Proofmark's source, run `scripts/static install --locked --path .`",
    )
}

/// Sets the loader and the library search path of a 64-bit, little-endian ELF executable.
///
/// The new strings do not fit where the old ones are, so a longer copy of the string table is
/// appended as a new segment. No code or data moves. Returns `None` for a file that lacks a part
/// which the edit needs.
fn relinked(mut file: Vec<u8>, loader: &str, search_path: &str) -> Option<Vec<u8>> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(&file).ok()?;
    let headers_offset = (elf.ehdr.class == Class::ELF64).then_some(elf.ehdr.e_phoff)?;
    let mut headers: Vec<_> = elf.segments()?.iter().collect();
    let dynamic_offset = headers.iter().find(|it| it.p_type == abi::PT_DYNAMIC)?.p_offset;
    let tag_and_value = |entry: Dyn| (entry.d_tag, entry.d_val());
    let entries = elf.dynamic().ok()??.iter().map(tag_and_value);
    let mut entries: Vec<_> = entries.take_while(|(tag, _)| *tag != abi::DT_NULL).collect();
    let index_of = |tag| entries.iter().position(|entry| entry.0 == tag);
    let (table, table_size) = (index_of(abi::DT_STRTAB)?, index_of(abi::DT_STRSZ)?);
    // The dynamic section cannot grow. If the program has no search path yet, the path takes the
    // entry that only a debugger reads.
    let search = [abi::DT_RUNPATH, abi::DT_RPATH, abi::DT_DEBUG].into_iter().find_map(index_of)?;

    let is_loaded = |header: &ProgramHeader| header.p_type == abi::PT_LOAD;
    let old_address = entries[table].1;
    let holder = headers.iter().rfind(|it| is_loaded(it) && it.p_vaddr <= old_address)?;
    let old_offset = (old_address - holder.p_vaddr + holder.p_offset) as usize;
    let mut strings = file.get(old_offset..)?.get(..entries[table_size].1 as usize)?.to_vec();
    let [search_path_at, loader_at] = [search_path, loader].map(|text| {
        let start = strings.len() as u64;
        strings.extend(text.bytes().chain([0]));
        start
    });

    let last = headers.iter().rfind(|it| is_loaded(it))?;
    let address = (last.p_vaddr + last.p_memsz).next_multiple_of(PAGE_BYTES);
    let (offset, size) = ((file.len() as u64).next_multiple_of(PAGE_BYTES), strings.len() as u64);
    let strings_from = |start: u64, p_type, p_align| ProgramHeader {
        p_type,
        p_flags: abi::PF_R,
        p_offset: offset + start,
        p_vaddr: address + start,
        p_paddr: address + start,
        p_filesz: size - start,
        p_memsz: size - start,
        p_align,
    };
    *headers.iter_mut().find(|it| it.p_type == abi::PT_INTERP)? =
        strings_from(loader_at, abi::PT_INTERP, 1);
    // The header table cannot grow either, so a note, which no program needs in order to run, gives
    // up its header. Loaded segments must be listed in the order of their addresses.
    headers.remove(headers.iter().rposition(|it| it.p_type == abi::PT_NOTE)?);
    let after_last = headers.iter().rposition(is_loaded)? + 1;
    headers.insert(after_last, strings_from(0, abi::PT_LOAD, PAGE_BYTES));
    (entries[table].1, entries[table_size].1) = (address, size);
    // Unlike DT_RUNPATH, glibc searches DT_RPATH before the image's LD_LIBRARY_PATH, and also for
    // the libraries that other libraries need.
    entries[search] = (abi::DT_RPATH, search_path_at);

    let encode_header = |it: &ProgramHeader| {
        let type_and_flags = u64::from(it.p_type) | u64::from(it.p_flags) << 32;
        [type_and_flags, it.p_offset, it.p_vaddr, it.p_paddr, it.p_filesz, it.p_memsz, it.p_align]
    };
    overwrite(&mut file, headers_offset, headers.iter().flat_map(encode_header))?;
    overwrite(&mut file, dynamic_offset, entries.iter().flat_map(|it| [it.0 as u64, it.1]))?;
    file.resize(offset as usize, 0);
    file.extend(strings);
    Some(file)
}

fn overwrite(file: &mut [u8], offset: u64, words: impl Iterator<Item = u64>) -> Option<()> {
    let bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
    file.get_mut(offset as usize..)?.get_mut(..bytes.len())?.copy_from_slice(&bytes);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_libraries_that_are_asked_for_by_name_are_copied() {
        let listing = "\tlinux-vdso.so.1 (0x00007ffc)\n\
                       \tlinux-vdso.so.1 =>  (0x00007ffc)\n\
                       \t/usr/lib/preloaded.so (0x00007f01)\n\
                       \tlibc.so.6 => /my libs (old)/libc.so.6 (0x00007f02)\n\
                       \t/lib64/ld.so.2 => /usr/lib64/ld.so.2 (0x00007f03)\n";

        let found: Vec<_> = listing.lines().filter_map(listed_library).collect();

        assert_eq!(found, [("libc.so.6".into(), "/my libs (old)/libc.so.6".into())]);
    }
}

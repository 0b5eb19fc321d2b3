//! Compiled kernels, kept between runs. The cache is disposable, so no failure here is an error.
//!
//! An entry is a checksum, the whole key, and the binary. The source lies beside it for people to
//! read. Entries are spread over shards, so that eviction after a write has few files to scan.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_64;

const MAX_BYTES: u64 = 256 << 20;
const SHARDS: u64 = 16;
/// Starts the name of every file that we write, and so of every file that we may delete.
const PREFIX: &str = "ndexpr-";

pub struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// Everything that determines a compiled binary.
pub struct Key<'a> {
    pub identity: &'a str,
    pub source: &'a str,
    pub source_extension: &'a str,
}

impl Key<'_> {
    fn bytes(&self) -> Vec<u8> {
        [self.identity, "\0", self.source, "\0"].concat().into_bytes()
    }
}

impl DiskCache {
    /// The cache in `NDEXPR_CACHE_DIR`, or else in the user's cache folder, if there is one.
    pub fn of_user() -> Option<Self> {
        let chosen = env::var_os("NDEXPR_CACHE_DIR").filter(|path| !path.is_empty());
        let root = chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("ndexpr")))?;
        Some(Self { folder: root.join("kernels"), max_bytes: MAX_BYTES })
    }

    fn path(&self, key: &[u8]) -> PathBuf {
        let hash = xxh3_64(key);
        self.shard(hash % SHARDS).join(format!("{PREFIX}{hash:016x}.bin"))
    }

    fn shard(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number:x}"))
    }

    pub fn read(&self, key: &Key<'_>) -> Option<Vec<u8>> {
        let (extension, key) = (key.source_extension, key.bytes());
        let path = self.path(&key);
        let entry = fs::read(&path).ok()?;
        let (checksum, body) = entry.split_first_chunk()?;
        let binary =
            body.strip_prefix(&key[..]).filter(|_| *checksum == xxh3_64(body).to_le_bytes())?;
        // Eviction goes by modification time, so mark the entry as recently used.
        for path in [path.with_extension(extension), path] {
            let file = File::options().append(true).open(path);
            let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        }
        Some(binary.to_vec())
    }

    pub fn write(&self, key: &Key<'_>, binary: &[u8]) {
        if let Err(error) = self.try_write(key, binary) {
            tracing::warn!(target: "ndexpr::compile", folder = %self.folder.display(), %error, "a kernel was not cached");
        }
    }

    fn try_write(&self, key: &Key<'_>, binary: &[u8]) -> io::Result<()> {
        let mut body = key.bytes();
        let path = self.path(&body);
        let shard = path.parent().expect("an entry lies in a shard");
        body.extend(binary);
        let entry = [&xxh3_64(&body).to_le_bytes()[..], &body].concat();

        fs::create_dir_all(shard)?;
        let source = (path.with_extension(key.source_extension), key.source.as_bytes());
        for (path, contents) in [source, (path.clone(), &entry[..])] {
            let mut file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(shard)?;
            file.write_all(contents)?;
            file.persist(path)?;
        }
        self.evict(shard)
    }

    /// Deletes the least recently used files until the shard is within its share.
    fn evict(&self, shard: &Path) -> io::Result<()> {
        let mut files = own_files(shard)?;
        files.sort_unstable();
        let mut kept = 0;
        for (_, bytes, path) in files.iter().rev() {
            kept += bytes;
            if kept > self.max_bytes / SHARDS {
                // Another process may have deleted the file already.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(feature = "cli")]
impl DiskCache {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The size and path of each file in the cache.
    pub fn files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut all = Vec::new();
        for shard in (0..SHARDS).map(|number| self.shard(number)) {
            if shard.try_exists()? {
                all.extend(own_files(&shard)?.into_iter().map(|(_, bytes, path)| (bytes, path)));
            }
        }
        Ok(all)
    }
}

/// The time of last use, the size and the path of each file that this cache wrote in `shard`.
fn own_files(shard: &Path) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
    let files = fs::read_dir(shard)?.flatten();
    let own = files.filter(|file| file.file_name().to_string_lossy().starts_with(PREFIX));
    let describe = |file: fs::DirEntry| {
        let facts = file.metadata().ok()?;
        Some((facts.modified().ok()?, facts.len(), file.path()))
    };
    Ok(own.filter_map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::environment::seeds;
    use crate::tests::mutate;

    fn key<'a>(identity: &'a str, source: &'a str) -> Key<'a> {
        Key { identity, source, source_extension: "cu" }
    }

    #[test]
    fn one_source_on_two_chips_has_two_entries() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache { folder: folder.path().into(), max_bytes: MAX_BYTES };
        let (older, newer) = (key("sm_80", "source"), key("sm_90", "source"));
        cache.write(&older, b"older");
        assert_eq!(cache.read(&newer), None);
        cache.write(&newer, b"newer");
        assert_eq!(cache.read(&older).unwrap(), b"older");
        assert_eq!(cache.read(&newer).unwrap(), b"newer");

        // As if their hashes had collided.
        fs::copy(cache.path(&older.bytes()), cache.path(&newer.bytes())).unwrap();
        assert_eq!(cache.read(&newer), None);
    }

    #[test]
    fn a_changed_entry_is_never_taken_for_a_binary() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache { folder: folder.path().into(), max_bytes: MAX_BYTES };
        let (key, binary) = (key("chip", "source"), b"\x7fELF and 1234 more bytes");
        cache.write(&key, binary);
        let path = cache.path(&key.bytes());
        let entry = fs::read(&path).unwrap();
        for seed in seeds(2000) {
            let mutant = mutate(&entry, seed);
            fs::write(&path, &mutant).unwrap();
            assert_eq!(cache.read(&key), (mutant == entry).then(|| binary.to_vec()), "seed {seed}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_write_that_is_cut_short_leaves_the_old_entry() {
        use crate::tests::{Shortage, short_of_disk};

        let open = |folder: &Path| DiskCache { folder: folder.into(), max_bytes: MAX_BYTES };
        let key = key("chip", "source");
        let write = |folder: &Path| open(folder).write(&key, &[2; 1000]);
        short_of_disk(write, &[0, 3, 6, 8, 500, 1019], |folder, shortage, write| {
            let cache = open(folder);
            cache.write(&key, b"old");
            write();
            assert_eq!(cache.read(&key).unwrap(), b"old");
            assert!(shortage == Shortage::Kills || cache.files().unwrap().len() == 2);
            cache.write(&key, b"new");
            assert_eq!(cache.read(&key).unwrap(), b"new");
        });
    }

    #[test]
    fn stays_within_its_bound_and_deletes_only_its_own_files() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache { folder: folder.path().into(), max_bytes: 160_000 };
        let foreign = folder.path().join("0/notes.txt");
        fs::create_dir(folder.path().join("0")).unwrap();
        fs::write(&foreign, "").unwrap();

        for number in 0..1000 {
            cache.write(&key("chip", &number.to_string()), &[0; 1000]);
        }

        let shards = fs::read_dir(folder.path()).unwrap();
        let files = shards.flat_map(|shard| fs::read_dir(shard.unwrap().path()).unwrap());
        let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!((100_000..=160_000).contains(&bytes), "{bytes} bytes");
        assert!(cache.read(&key("chip", "999")).is_some());
        assert!(cache.read(&key("chip", "0")).is_none());
        assert!(foreign.exists());
    }
}

//! Tuning profiles: the user's file for each device, and those that ship with the library.

mod format;

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use super::{Device, Engine};
use crate::codegen::Target;
use crate::error::{Result, error};
use crate::schedule::Predictor;
pub use format::Profile;

/// The largest profile that is read: enough for about ten thousand matmuls.
const MAX_BYTES: u64 = 16 << 20;

/// The shipped profiles, each with its language and compute capability.
pub const SHIPPED: [(Target, (u32, u32), &str); 2] = [
    (Target::Cuda, (9, 0), include_str!("../../../profiles/hopper-cuda.toml")),
    (Target::OpenCl, (9, 0), include_str!("../../../profiles/hopper-opencl.toml")),
];

/// The user's profile for one kind of GPU, which need not exist.
pub struct ProfileFile {
    pub path: PathBuf,
    /// The GPU's language and model, as the file must name them.
    device: String,
}

impl ProfileFile {
    /// The profile of a GPU: in `NDEXPR_PROFILE_DIR`, or else in the user's data folder, if any.
    pub fn of(device: Device) -> Option<Self> {
        let Engine::Gpu(_, target) = device.0.engine else { return None };
        let chosen = env::var_os("NDEXPR_PROFILE_DIR").filter(|path| !path.is_empty());
        let folder = chosen
            .map(PathBuf::from)
            .or_else(|| Some(dirs::data_local_dir()?.join("ndexpr/profiles")))?;
        let device = format!("{} {}", format!("{target:?}").to_lowercase(), device.model());
        let words =
            device.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        Some(Self {
            path: folder.join(Vec::from_iter(words).join("-").to_lowercase() + ".toml"),
            device,
        })
    }

    /// The file's text and the parsed profile, or `None` if the file does not exist.
    pub fn read(&self) -> Result<Option<(String, Profile)>> {
        let mut text = String::new();
        match File::open(&self.path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
        {
            Ok(_) => self.parse(&text).map(|profile| Some((text, profile))),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.refusal(&format!("can't be read: {cause}"))),
        }
    }

    fn parse(&self, text: &str) -> Result<Profile> {
        if text.len() as u64 > MAX_BYTES {
            return Err(self.refusal(&format!("is over the limit of {} MiB", MAX_BYTES >> 20)));
        }
        match Profile::parse(text).map_err(|cause| self.refusal(&cause))? {
            profile if profile.device == self.device => Ok(profile),
            Profile { device, .. } => {
                Err(self.refusal(&format!("is for {device:?}, not {:?}", self.device)))
            }
        }
    }

    fn refusal(&self, cause: &str) -> crate::Error {
        error!(InvalidArgument, "the tuning profile {} {cause}", self.path.display())
    }
}

#[cfg(feature = "cli")]
impl ProfileFile {
    /// Appends a matmul's timings, unless the file has that problem already. The existing text is
    /// kept as it is, and an error leaves the file unchanged.
    pub fn add(&self, tuned: &crate::schedule::Tuned, compute_units: usize) -> Result<()> {
        use std::io::Write;

        use format::FORMAT;

        let unwritable = |cause: io::Error| self.refusal(&format!("can't be written: {cause}"));
        let folder = self.path.parent().expect("a profile lies in a folder");
        std::fs::create_dir_all(folder).map_err(unwritable)?;
        // Another process may be tuning too.
        let lock_file = File::create(folder.join(".lock")).map_err(unwritable)?;
        lock_file.lock().map_err(unwritable)?;

        let mut text = match self.read()? {
            Some((_, profile))
                if profile.products.iter().any(|known| known.problem == tuned.problem) =>
            {
                return Ok(());
            }
            Some((text, _)) => text,
            None => format!(
                "# A tuning profile for ndexpr. Times are in microseconds; a schedule that failed has inf.\n\
                 format = {FORMAT}\ndevice = {}\ncompute_units = {compute_units}\n",
                toml::Value::from(&*self.device)
            ),
        };
        text += &format!("\n[products.\"{}\"]\n", tuned.problem);
        text.extend(
            tuned.timings.iter().map(|(choice, time)| format!("\"{choice}\" = {time:.2}\n")),
        );
        self.parse(&text)?;

        // The lock also covers this fixed name, so killed processes leave at most one draft behind.
        let draft = folder.join(".draft");
        let mut file = File::create(&draft).map_err(unwritable)?;
        (file.write_all(text.as_bytes()).and_then(|()| file.sync_all()))
            .and_then(|()| std::fs::rename(&draft, &self.path))
            .map_err(unwritable)
    }
}

impl Device {
    /// The profile that ships for this kind of chip, if one does.
    pub(crate) fn shipped_profile(&self) -> Option<Profile> {
        let Engine::Gpu(gpu, target) = self.0.engine else { return None };
        let chip = (target, gpu.info().compute_capability?);
        let (.., text) =
            SHIPPED.iter().find(|&&(target, capability, _)| (target, capability) == chip)?;
        Some(Profile::parse(text).expect("the shipped profiles are sound"))
    }

    /// Reads the profiles only once, so that schedules don't change while a process runs.
    pub(crate) fn predictor(&self) -> &'static Predictor {
        self.0.predictor.get_or_init(|| {
            let own = ProfileFile::of(*self).map_or(Ok(None), |file| file.read()).unwrap_or_else(
                |cause| {
                    // Printed, because most programs have no `tracing` subscriber.
                    eprintln!("ndexpr: using the default schedules: {cause}");
                    None
                },
            );
            let mut predictor = Predictor::new(self.limits());
            for profile in self.shipped_profile().into_iter().chain(own.map(|(_, profile)| profile))
            {
                profile
                    .products
                    .iter()
                    .for_each(|tuned| predictor.learn(tuned, profile.compute_units));
            }
            predictor
        })
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests;

//! The `ndexpr` program, and the tuning profiles that it writes, on each device that is no CPU.

mod environment;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use environment::{command, gpus};
use ndexpr::prelude::*;
use tempfile::TempDir;

/// Small, so that few schedules are worth trying.
const PRODUCT: &str = "f32:8x8x8:NN";

/// A user with no profile yet.
struct User {
    profiles: TempDir,
    device: Device,
}

impl User {
    fn for_each(test: impl Fn(&Self)) {
        for device in gpus() {
            test(&Self { profiles: TempDir::new().unwrap(), device });
        }
    }

    fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> (bool, String) {
        outcome(
            command(program.as_ref())
                .env("NDEXPR_PROFILE_DIR", self.profiles.path())
                .env("NDEXPR_DEVICE", self.device.to_string())
                .args(arguments),
        )
    }

    fn tune(&self, arguments: &[&str]) -> (bool, String) {
        self.run(ndexpr(), &[&["tune"], arguments].concat())
    }

    /// Where `ndexpr devices` says that the profile goes.
    fn profile(&self) -> PathBuf {
        let (_, list) = self.run(ndexpr(), &["devices"]);
        let heading = format!("{:10}{}\n", self.device, self.device.model());
        let (_, own) = list.split_once(&heading).expect(&list);
        own.lines().find_map(|line| line.split_once("0 tuned products in ")).unwrap().1.into()
    }

    /// A profile that knows one schedule.
    fn text(&self, schedule: &str) -> String {
        assert!(self.tune(&[PRODUCT]).0);
        let written = fs::read_to_string(self.only_profile()).unwrap();
        let head = written.split_once("[products").unwrap().0;
        format!("{head}[products.\"f32:20x24x100:NN\"]\n\"{schedule}\" = 1.5\n")
    }

    fn only_profile(&self) -> PathBuf {
        let paths = fs::read_dir(self.profiles.path()).unwrap().map(|file| file.unwrap().path());
        let [path] = &Vec::from_iter(paths.filter(|path| path.extension().is_some()))[..] else {
            panic!("not one profile")
        };
        path.clone()
    }

    /// All that a program of the user's prints.
    fn multiply(&self) -> String {
        let arguments = ["a_program_of_the_users", "--exact", "--ignored", "--nocapture"];
        let (has_passed, text) = self.run(env::current_exe().unwrap(), &arguments);
        assert!(has_passed, "{text}");
        text
    }
}

/// Beside this test, if both were copied to another machine.
fn ndexpr() -> PathBuf {
    let copy = env::current_exe().unwrap().with_file_name("ndexpr");
    if copy.exists() { copy } else { env!("CARGO_BIN_EXE_ndexpr").into() }
}

fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn assert_says((has_succeeded, text): (bool, String), succeeds: bool, words: &str) {
    assert!(has_succeeded == succeeds && text.contains(words), "{text}");
}

#[test]
#[ignore = "other tests run it, in a process of its own"]
fn a_program_of_the_users() -> ndexpr::Result<()> {
    let dev = Device::auto()?;
    let product =
        Array::<f32>::ones(&dev, [20, 100]).eval()?.dot(Array::ones(&dev, [100, 24]).eval()?);
    println!("{}", product.explain()?);
    assert_eq!(product.to_vec()?, [100.0; 480]);
    Ok(())
}

#[test]
fn tuning_saves_each_product_and_goes_on_where_it_stopped() {
    User::for_each(|user| {
        let path = user.profile();
        assert_says(user.tune(&[PRODUCT, "--seconds", "0"]), true, "The time is up, with 1 left");
        assert_says(user.tune(&[PRODUCT, "--dry-run"]), true, "of the best speed");
        assert!(!path.exists());

        assert_says(user.tune(&[PRODUCT, "8x8x8"]), true, "1 products to tune");
        let first = fs::read_to_string(&path).unwrap() + "# The user's own note.";
        fs::write(&path, &first).unwrap();
        assert_says(user.tune(&[PRODUCT, "8x8x4"]), true, "1 products to tune");
        let second = fs::read_to_string(&path).unwrap();
        assert!(
            second
                .strip_prefix(&first)
                .unwrap()
                .starts_with("\n[products.\"f32:8x8x4:NN\"]\n\"tile ")
        );
        assert_says(user.run(ndexpr(), &["devices"]), true, "2 tuned products in");
    });
}

#[test]
fn a_profile_decides_the_schedule_however_it_was_saved() {
    User::for_each(|user| {
        let text = user.text("tile 8x32x8, thread 4x4, warp 2, slices 1, parts 3");
        for saved in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            fs::write(user.only_profile(), saved).unwrap();
            let printed = user.multiply();
            assert!(
                printed.contains("in tiles of 8 by 32 in 3 splits") && !printed.contains("ndexpr:"),
                "{printed}"
            );
        }
    });
}

#[test]
fn a_bad_profile_is_named_and_left_as_it_is() {
    User::for_each(|user| {
        let text = user.text("tile 8x32x8, thread 4x4, warp 2, slices 1, parts 3");
        let utf16 = Vec::from_iter(
            [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes),
        );
        let cases = [
            (text[..text.len() - 9].into(), "is damaged at line 7: "),
            (String::new().into(), "is damaged at line 1: missing field `format`"),
            (text.replace("8x32x8", "8x33x8").into(), "parts 3\" is not a valid schedule"),
            (
                text.replace("x100:", "x0:").into(),
                "is damaged: \"f32:20x24x0:NN\" is not a product",
            ),
            (text.replace("1.5", "nan").into(), "is damaged: NaN is not a time"),
            (text.replace("device = \"", "device = \"other ").into(), "is for \"other "),
            (
                text.replace("format = 1", "format = 2").into(),
                "has format 2, and this release reads only format 1",
            ),
            ("format = 7\nnew = []".into(), "has format 7"),
            (utf16, "can't be read: stream did not contain valid UTF-8"),
        ];
        for (bytes, cause) in cases {
            fs::write(user.only_profile(), &bytes).unwrap();
            let printed = user.multiply();
            let warning = format!(
                "ndexpr: using the default schedules: the tuning profile {}",
                user.only_profile().display()
            );
            assert!(
                printed.contains(&warning)
                    && printed.contains(cause)
                    && !printed.contains("8 by 32"),
                "{printed}"
            );
            assert_says(user.tune(&[PRODUCT]), false, cause);
            assert_eq!(fs::read(user.only_profile()).unwrap(), bytes);
        }
    });
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    let tune = |arguments: &[&str]| outcome(command(ndexpr()).arg("tune").args(arguments));
    assert_says(tune(&["--device", "cpu"]), false, "the CPU has no schedules to tune");
    assert_says(tune(&["--device", "gpu"]), false, "\"gpu\" is not a device");
    for product in ["8x8", "bool:8x8x8", "8x8x8:NX", "8x8x8:NN:NN", "9999999x9999999x9999999"] {
        assert_says(tune(&[product]), false, "is not a product: write [TYPE:][BATCHx]MxNxK");
    }
    User::for_each(|user| {
        assert_says(user.tune(&["1x8x8", PRODUCT]), false, "f32:1x8x8:NN: it is too thin");
        assert!(fs::read_to_string(user.only_profile()).unwrap().contains(PRODUCT));
    });
}

#[test]
fn clearing_the_cache_deletes_only_kernels() {
    let folder = TempDir::new().unwrap();
    let cache = |action| {
        outcome(command(ndexpr()).args(["cache", action]).env("NDEXPR_CACHE_DIR", folder.path()))
    };
    assert_says(cache("show"), true, "0 kernels (0 B) in ");
    let shard = folder.path().join("kernels/a");
    fs::create_dir_all(&shard).unwrap();
    for name in ["ndexpr-0a.bin", "ndexpr-0a.cu", "notes.txt"] {
        fs::write(shard.join(name), "four").unwrap();
    }
    assert_says(cache("show"), true, "1 kernels (8 B) in ");
    assert_says(cache("clear"), true, "Deleted 1 kernels");
    assert_eq!(
        Vec::from_iter(fs::read_dir(shard).unwrap().map(|file| file.unwrap().file_name())),
        ["notes.txt"]
    );
}

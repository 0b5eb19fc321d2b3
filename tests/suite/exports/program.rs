//! Builds an export with a real compiler, around `driver.cpp`, and runs it.

use std::fs;
use std::process::Command;

use ndexpr::Target;
use tempfile::TempDir;

use super::listed_parameters;

pub struct Program(TempDir);

impl Program {
    /// `entries` are the functions that it can call, which take the same parameters.
    pub fn build(target: Target, source: &str, entries: &[String]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = format!("export.{}", target.file_extension());
        fs::write(folder.path().join(&file), source).unwrap();
        fs::write(folder.path().join("driver.cpp"), include_str!("driver.cpp")).unwrap();
        let arguments =
            (0..listed_parameters(source).len()).map(|index| format!("argument[{index}]"));
        let arguments = Vec::from_iter(
            (target == Target::Sycl).then(|| "queue".into()).into_iter().chain(arguments),
        );
        let call = |(form, entry)| format!("form == {form} ? {entry}({}) : ", arguments.join(", "));
        let call =
            format!("-DCALL={}false", String::from_iter(entries.iter().enumerate().map(call)));
        // The options are those that the file's first line asks for.
        let advice = source.lines().next().unwrap().rsplit_once(": ").unwrap().1;
        let compile = |line: String, last: &[&str]| {
            let words = Vec::from_iter(line.split(' '));
            let output =
                Command::new(words[0]).args(&words[1..]).args(last).current_dir(&folder).output();
            let output = output.unwrap_or_else(|error| panic!("{}: {error}", words[0]));
            assert!(
                output.status.success(),
                "{source}\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
        };
        if target == Target::Ispc {
            compile(
                format!("{advice} --pic --wno-perf --nowrap {file} -o export.o -h export.h"),
                &[],
            );
            compile(
                "c++ -std=c++17 -DEXPORT=\"export.h\" driver.cpp export.o -o driver".into(),
                &[&call],
            );
        } else {
            compile(format!("{advice} -DEXPORT=\"{file}\" driver.cpp -o driver"), &[&call]);
        }
        Self(folder)
    }

    /// The arguments as the entry at this index leaves them; or `None`, if it reports a bad index.
    pub fn run(&self, entry: usize, arguments: &[Vec<u8>]) -> Option<Vec<Vec<u8>>> {
        let paths =
            Vec::from_iter((0..arguments.len()).map(|index| self.0.path().join(index.to_string())));
        paths.iter().zip(arguments).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        let output = Command::new(self.0.path().join("driver"))
            .arg(entry.to_string())
            .args(&paths)
            .output()
            .unwrap();
        match output.status.code() {
            Some(0) => Some(paths.iter().map(|path| fs::read(path).unwrap()).collect()),
            Some(3) => None,
            _ => panic!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)),
        }
    }
}

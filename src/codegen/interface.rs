//! The parameters of a function that users call, and the comment that lists them.

use super::lines::separated;
use super::template::Filled;

#[derive(Default)]
pub struct Interface {
    /// The type, the name and the meaning of each parameter.
    parameters: Vec<[String; 3]>,
}

impl Interface {
    pub fn push(
        &mut self,
        ty: impl Into<String>,
        name: impl Into<String>,
        meaning: impl Into<String>,
    ) {
        self.parameters.push([ty.into(), name.into(), meaning.into()]);
    }

    pub fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let (all, width) =
            (self.parameters.iter(), self.parameters.iter().map(|[_, name, _]| name.len()).max()?);
        match (name, arguments) {
            ("PARAMETERS", []) => Some(separated(all.map(|[ty, name, _]| format!("{ty} {name}")))),
            ("PARAMETER_NOTES", []) => Some(
                all.map(|[_, name, meaning]| format!("//   {name:width$}  {meaning}")).collect(),
            ),
            _ => None,
        }
    }
}

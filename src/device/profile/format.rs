//! Reads the text of a tuning profile. It does without `serde`, which is slow to build.

use std::collections::BTreeMap;
use std::fmt::Display;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::schedule::Tuned;

pub const FORMAT: u64 = 1;
const FIELDS: [&str; 4] = ["format", "device", "compute_units", "products"];
const MAX_COMPUTE_UNITS: u64 = 1 << 16;

pub struct Profile {
    pub device: String,
    pub compute_units: usize,
    pub products: Vec<Tuned>,
}

type SpannedValue<'a> = Spanned<DeValue<'a>>;

/// A profile's text. Its methods' errors complete the sentence "the tuning profile PATH ...".
struct Text<'a>(&'a str);

impl Profile {
    /// Parses a profile. An error completes the sentence "the tuning profile PATH ...".
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = Text(text);
        let file = DeTable::parse(text.0)
            .map_err(|cause| {
                text.damage(cause.span().map_or(0, |span| span.start), cause.message())
            })?
            .into_inner();
        let field = |name: &str| {
            file.get(name).ok_or_else(|| text.damage(0, format!("missing field `{name}`")))
        };
        let format = text.expect(field("format")?, "a whole number", whole)?;
        if format != FORMAT {
            return Err(format!(
                "has format {format}, and this release reads only format {FORMAT}"
            ));
        }
        if let Some(key) = file.keys().find(|key| !FIELDS.contains(&&**key.get_ref())) {
            return Err(text.damage(key.span().start, format!("unknown field `{key}`")));
        }
        let device = text.expect(field("device")?, "a string", DeValue::as_str)?.into();
        let compute_units = text.expect(field("compute_units")?, "a whole number", whole)?;
        if !(1..=MAX_COMPUTE_UNITS).contains(&compute_units) {
            return Err(format!("is damaged: no device has {compute_units} compute units"));
        }
        let products = file.get("products").map(|table| text.entries(table)).transpose()?;
        let products =
            products.into_iter().flatten().map(|(problem, timings)| text.tuned(problem, timings));
        Ok(Self {
            device,
            compute_units: compute_units as usize,
            products: products.collect::<Result<_, _>>()?,
        })
    }
}

impl Text<'_> {
    fn tuned(&self, problem: &str, timings: &SpannedValue<'_>) -> Result<Tuned, String> {
        let damaged = |cause: String| format!("is damaged: {cause}");
        let timing = |(choice, time): (&str, _)| match self.expect(time, "a number", number)? {
            time if time > 0.0 => Ok((choice.parse().map_err(damaged)?, time)),
            time => Err(damaged(format!("{time} is not a time"))),
        };
        Ok(Tuned {
            problem: problem.parse().map_err(damaged)?,
            timings: self.entries(timings)?.into_iter().map(timing).collect::<Result<_, _>>()?,
        })
    }

    /// A table's entries, sorted by name even if another crate makes `toml` preserve their order.
    fn entries<'v, 't>(
        &self,
        table: &'v SpannedValue<'t>,
    ) -> Result<BTreeMap<&'v str, &'v SpannedValue<'t>>, String> {
        let table = self.expect(table, "a table", DeValue::as_table)?;
        Ok(table.iter().map(|(key, value)| (&**key.get_ref(), value)).collect())
    }

    fn expect<'v, 't, T>(
        &self,
        value: &'v SpannedValue<'t>,
        kind: &str,
        read: impl FnOnce(&'v DeValue<'t>) -> Option<T>,
    ) -> Result<T, String> {
        read(value.get_ref())
            .ok_or_else(|| self.damage(value.span().start, format!("expected {kind}")))
    }

    fn damage(&self, offset: usize, cause: impl Display) -> String {
        let line = self.0.get(..offset).unwrap_or_default().split('\n').count();
        format!("is damaged at line {line}: {cause}")
    }
}

fn whole(value: &DeValue<'_>) -> Option<u64> {
    let digits = value.as_integer()?;
    u64::from_str_radix(digits.as_str(), digits.radix()).ok()
}

fn number(value: &DeValue<'_>) -> Option<f64> {
    value
        .as_float()
        .map_or(whole(value).map(|whole| whole as f64), |digits| digits.as_str().parse().ok())
}

#[test]
fn a_value_of_the_wrong_kind_is_named_by_its_line() {
    let text = "format = 1\ndevice = 'a'\ncompute_units = 1_0\n[products.9x9x9]\n'tile 4x4x4, thread 4x4, warp 1, slices 1, parts 1' = 2";
    let Profile { compute_units, products, .. } = Profile::parse(text).unwrap();
    assert_eq!((compute_units, products[0].timings[0].1), (10, 2.0));
    for (old, new, message) in [
        ("'a'", "3", "line 2: expected a string"),
        ("1_0", "-1", "line 3: expected a whole number"),
        ("= 2", "= '2'", "line 5: expected a number"),
        ("products.9x9x9", "[products]", "line 4: expected a table"),
        ("products", "product", "line 4: unknown field `product`"),
    ] {
        assert_eq!(
            Profile::parse(&text.replace(old, new)).err(),
            Some(format!("is damaged at {message}"))
        );
    }
}

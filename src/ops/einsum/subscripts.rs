//! Reads subscripts such as `"bij,bjk->bik"`, and checks them against the operands' shapes.

use std::fmt;

use crate::error::{Result, error};
use crate::ir::Shape;

/// The number of a subscript. The axes that `...` stands for have labels too.
pub type Label = usize;

/// A bit for each label.
pub type Labels = u128;

const MAX_LABELS: usize = Labels::BITS as usize;
const MAX_OPERANDS: usize = 64;

pub fn set_of(labels: &[Label]) -> Labels {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// Which axes of the operands and the result go together.
pub struct Equation {
    /// The labels of each operand's axes. An axis of length 1 broadcasts, so it is left out.
    pub inputs: Vec<Vec<Label>>,
    pub output: Vec<Label>,
    /// The length of each label's axes.
    pub lengths: Vec<usize>,
}

/// The order of the variants is that of an output which the user has left out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subscript {
    /// One of the axes that `...` stands for. The last is -1.
    Ellipsis(isize),
    Letter(char),
}

impl fmt::Display for Subscript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ellipsis(axis) => write!(f, "axis {axis} of `...`"),
            Self::Letter(letter) => write!(f, "`{letter}`"),
        }
    }
}

impl Equation {
    pub fn new(text: &str, shapes: &[&Shape]) -> Result<Self> {
        let text: String = text.split_whitespace().collect();
        let (inputs, output) =
            text.split_once("->").map_or((&*text, None), |(own, output)| (own, Some(output)));
        let (given, named) = (shapes.len(), inputs.split(',').count());
        if given > MAX_OPERANDS {
            let message = format!("there are {given} operands, and the limit is {MAX_OPERANDS}");
            return Err(error!(InvalidArgument, "{message}"));
        } else if given != named {
            return Err(error!(
                InvalidArgument,
                "the number of operands is {given}, and the subscripts are for {named}"
            ));
        }
        let inputs = inputs.split(',').zip(shapes).map(|(term, shape)| of_operand(term, shape));
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        let (subscripts, lengths): (Vec<_>, _) = broadcast(&inputs, shapes)?.into_iter().unzip();
        let output = match output {
            Some(term) => explicit_output(term, &subscripts)?,
            None => implicit_output(&inputs.concat()),
        };
        Shape::expect_rank(output.len())?;

        let label = |own: &Subscript| {
            let label = subscripts.iter().position(|known| known == own);
            label.ok_or_else(|| error!(InvalidArgument, "no operand has the result's {own}"))
        };
        let long_axes = |(own, shape): (&Vec<Subscript>, &&Shape)| {
            shape.long_axes().map(|axis| label(&own[axis])).collect()
        };
        Ok(Self {
            inputs: inputs.iter().zip(shapes).map(long_axes).collect::<Result<_>>()?,
            output: output.iter().map(label).collect::<Result<_>>()?,
            lengths,
        })
    }
}

/// The subscripts of one term, in which `...` stands for as many axes as `ellipsis_rank` says, given
/// the number of letters.
fn parse(term: &str, ellipsis_rank: impl Fn(usize) -> usize) -> Result<Vec<Subscript>> {
    let (before, after) = term.split_once("...").unzip();
    let parts = [before.unwrap_or(term), after.unwrap_or_default()];
    let characters = || parts.into_iter().flat_map(str::chars);
    if let Some(stray) = characters().find(|own| !own.is_alphabetic()) {
        return Err(error!(
            InvalidArgument,
            "{stray:?} is not a letter, nor in a term's one `...`"
        ));
    }
    let count = characters().count();
    Shape::expect_rank(count)?;
    let rank = before.map_or(0, |_| ellipsis_rank(count)) as isize;
    let [before, after] = parts.map(|own| own.chars().map(Subscript::Letter));
    Ok(before.chain((-rank..0).map(Subscript::Ellipsis)).chain(after).collect())
}

fn of_operand(term: &str, shape: &Shape) -> Result<Vec<Subscript>> {
    let subscripts = parse(term, |letters| shape.len().saturating_sub(letters))?;
    if subscripts.len() != shape.len() {
        return Err(error!(Shape, "`{term}` does not name each axis of shape {shape}"));
    }
    for (axis, own) in subscripts.iter().enumerate() {
        if (0..axis).any(|other| subscripts[other] == *own && shape[other] != shape[axis]) {
            return Err(error!(Shape, "`{term}` repeats {own} on unequal axes of shape {shape}"));
        }
    }
    Ok(subscripts)
}

/// Each distinct subscript, and the length that its axes broadcast to.
fn broadcast(inputs: &[Vec<Subscript>], shapes: &[&Shape]) -> Result<Vec<(Subscript, usize)>> {
    let mut known: Vec<(Subscript, usize)> = Vec::new();
    for (subscripts, shape) in inputs.iter().zip(shapes) {
        for (&own, &length) in subscripts.iter().zip(shape.iter()) {
            match known.iter_mut().find(|(other, _)| *other == own) {
                None => known.push((own, length)),
                Some((_, joint @ 1)) => *joint = length,
                Some((_, joint)) if length == 1 || length == *joint => {}
                Some((_, joint)) => {
                    return Err(error!(
                        Shape,
                        "{own} has length {length} in shape {shape}, and {joint} before that"
                    ));
                }
            }
        }
    }
    match known.len() {
        ..=MAX_LABELS => Ok(known),
        count => Err(error!(
            InvalidArgument,
            "there are {count} distinct subscripts, and the limit is {MAX_LABELS}"
        )),
    }
}

fn explicit_output(term: &str, known: &[Subscript]) -> Result<Vec<Subscript>> {
    let rank = known.iter().filter(|own| matches!(own, Subscript::Ellipsis(_))).count();
    let output = parse(term, |_| rank)?;
    let repeated = (0..output.len()).find(|&axis| output[..axis].contains(&output[axis]));
    if let Some(axis) = repeated {
        return Err(error!(InvalidArgument, "the result's `{term}` repeats {}", output[axis]));
    } else if rank > 0 && !term.contains("...") {
        return Err(error!(
            Shape,
            "the result's `{term}` has no `...` for the operands' further axes"
        ));
    }
    Ok(output)
}

/// The axes of `...`, and then the letters that appear once, in order.
fn implicit_output(all: &[Subscript]) -> Vec<Subscript> {
    let stays = |own: &Subscript| {
        matches!(own, Subscript::Ellipsis(_))
            || all.iter().filter(|other| *other == own).count() == 1
    };
    let mut output = Vec::from_iter(all.iter().copied().filter(stays));
    output.sort_unstable();
    output.dedup();
    output
}

//! Continues a text with a pretrained GPT-2. See `--help`.

mod checkpoint;
mod model;
#[path = "../../support/mod.rs"]
mod support;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use model::{Cache, Model};
use ndexpr::Recorded;
use ndexpr::prelude::*;
use support::Result;
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

/// Continues a text with a pretrained GPT-2, on the best device.
#[derive(Parser)]
struct Options {
    /// The text to continue
    #[arg(default_value = "The best way to learn about the stars is")]
    prompt: String,
    /// A folder with config.json, tokenizer.json and model.safetensors, or OWNER/NAME on the Hugging Face Hub
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,
    /// The most tokens to add. The model's context may allow fewer
    #[arg(long, default_value_t = 100)]
    tokens: usize,
    /// 0 always takes the likeliest token, and 1 draws each with the model's own probabilities
    #[arg(long, default_value_t = 0.7)]
    temperature: f32,
    /// Decides the draws
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

fn main() -> ExitCode {
    support::exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    if !(0.0..f32::INFINITY).contains(&options.temperature) {
        return Err("the temperature must be finite, and not negative".into());
    }
    let dev = Device::auto()?;
    let (model, tokenizer) = checkpoint::open(&dev, &options.model)?;
    let prompt = encoded(&tokenizer, &options.prompt)?;
    let start = Instant::now();
    let (tokens, times): (Vec<_>, Vec<_>) = generate(&model, &prompt, options)?.into_iter().unzip();
    let text = tokenizer.decode(&tokens, &DecodeOptions::default());
    writeln!(io::stdout(), "{}{}", options.prompt, text.map_err(|error| error.to_string())?)?;
    // The first two steps compile their kernels.
    if let [first, second, .., last] = times[..] {
        let rate = (times.len() - 2) as f64 / (last - second).as_secs_f64();
        eprintln!(
            "\n{dev:?}: {:.0?} to the first token, then {rate:.1} tokens a second",
            first - start
        );
    }
    Ok(())
}

fn encoded(tokenizer: &Tokenizer, text: &str) -> Result<Vec<u32>> {
    let encodings = tokenizer.encode(text, &EncodeOptions::default()).wait();
    Ok(encodings.map_err(|error| error.to_string())?[0].ids().to_vec())
}

/// The tokens that follow `prompt`, each with the time at which it was chosen.
fn generate(model: &Model, prompt: &[u32], options: &Options) -> Result<Vec<(u32, Instant)>> {
    let (dev, end, context) = (model.device(), model.config.eos_token_id, model.context());
    // The end of one text also marks the start of the next.
    let prompt = if prompt.is_empty() { &[end] } else { prompt };
    let Some(room @ 1..) = context.checked_sub(prompt.len()) else {
        let length = prompt.len();
        return Err(
            format!("the prompt's {length} tokens fill the model's context of {context}").into()
        );
    };
    let step = Recorded::new(|(tokens, start, mut cache): (Array<i64>, Array<i64>, Cache)| {
        let logits = model.logits(&tokens, &start, &mut cache)?;
        // The greatest logit, after Gumbel noise is added, is a draw from their softmax.
        let seed = &start + (i64::from(options.seed) << 31);
        let noise =
            -(-Array::<f32>::uniform_from(logits.shape(), &seed).maximum(f32::MIN_POSITIVE).ln())
                .ln();
        let next = (logits + noise * options.temperature).argmax();
        Ok((next.reshape([1]), start + tokens.len() as i64, cache))
    });
    let count = options.tokens.min(room);
    let tokens = Array::from_slice(dev, [prompt.len()], prompt)?.cast();
    let mut state = (tokens, Array::scalar(dev, 0), model.cache(prompt.len() + count));
    let mut chosen = Vec::new();
    while chosen.len() < count {
        state = step.call(state)?;
        match state.0.item()? as u32 {
            token if token == end => break,
            token => chosen.push((token, Instant::now())),
        }
    }
    Ok(chosen)
}

//! Finds and reads the three files of a pretrained model.

use std::fs;
use std::path::{Path, PathBuf};

use hf_hub::HFClientSync;
use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use crate::model::Model;
use crate::support::Result;

/// What `config.json` says that the shapes of the weights don't.
#[derive(Deserialize)]
pub struct Config {
    pub n_layer: usize,
    pub n_head: usize,
    pub layer_norm_epsilon: f32,
    pub eos_token_id: u32,
}

/// `name` is a folder, or else a repository on the Hugging Face Hub.
pub fn open(dev: &Device, name: &str) -> Result<(Model, Tokenizer)> {
    let config = read(name, "config.json", |path| parse_config(&fs::read(path)?))?;
    let tokenizer = read(name, "tokenizer.json", |path| {
        tokenizers::from_file(path).map_err(|error| error.to_string().into())
    })?;
    let model = read(name, "model.safetensors", |path| {
        let bytes = fs::read(path)?;
        let tensors = SafeTensors::deserialize(&bytes)?;
        Model::new(config, |name| weights(dev, &tensors, name))
    })?;
    Ok((model, tokenizer))
}

/// Refuses a variant of GPT-2 that `Model` would compute wrongly.
pub fn parse_config(bytes: &[u8]) -> Result<Config> {
    let all: Value = serde_json::from_slice(bytes)?;
    let supported = [
        ("model_type", json!("gpt2")),
        ("activation_function", json!("gelu_new")),
        ("scale_attn_weights", json!(true)),
        ("scale_attn_by_inverse_layer_idx", json!(false)),
        ("tie_word_embeddings", json!(true)),
    ];
    for (key, wanted) in supported {
        if let Some(given) = all.get(key).filter(|&given| *given != wanted) {
            return Err(format!("{key} is {given}, and only {wanted} is supported").into());
        }
    }
    Ok(serde_json::from_value(all)?)
}

fn read<T>(name: &str, file: &str, parse: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let outcome = locate(name, file).and_then(|path| parse(&path));
    outcome.map_err(|error| format!("{file} of {name}: {error}").into())
}

fn locate(name: &str, file: &str) -> Result<PathBuf> {
    if Path::new(name).is_dir() {
        return Ok(Path::new(name).join(file));
    }
    let is_word = |own: &str| own.starts_with(char::is_alphanumeric) && !own.contains('/');
    let parts = name.split_once('/').filter(|&(owner, own)| is_word(owner) && is_word(own));
    let (owner, repository) = parts.ok_or("that is neither a folder nor an OWNER/NAME")?;
    Ok(HFClientSync::new()?.model(owner, repository).download_file().filename(file).send()?)
}

fn weights(dev: &Device, tensors: &SafeTensors, name: &str) -> Result<Array<f32>> {
    // A checkpoint has this prefix if it was saved with its output layer.
    let tensor =
        tensors.tensor(&format!("transformer.{name}")).or_else(|_| tensors.tensor(name))?;
    let halves = tensor.data().as_chunks().0.iter().copied();
    let elements = match tensor.dtype() {
        Dtype::F32 => tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        Dtype::F16 => halves.map(f16::from_le_bytes).map(f32::from).collect(),
        Dtype::BF16 => halves.map(bf16::from_le_bytes).map(f32::from).collect(),
        other => return Err(format!("{name} holds {other:?}, not F32, F16 or BF16").into()),
    };
    Ok(Array::from_vec(dev, tensor.shape(), elements)?)
}

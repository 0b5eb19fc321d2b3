//! distilgpt2 from the model hub. The expected values are those of `transformers` 5.27 on PyTorch 2.16.

use super::*;

fn open() -> (Model, Tokenizer, Vec<u32>, Options) {
    let options = Options::parse_from(["gpt2", "--temperature=0", "--tokens=6"]);
    let (model, tokenizer) = checkpoint::open(&Device::auto().unwrap(), &options.model).unwrap();
    let prompt = encoded(&tokenizer, &options.prompt).unwrap();
    (model, tokenizer, prompt, options)
}

#[test]
fn logits_agree_with_pytorch_however_the_prompt_is_fed() -> Result<()> {
    const EVERY_5000TH: [f32; 11] = [
        -36.0716, -37.5433, -41.1305, -39.4021, -41.3621, -41.7745, -42.943, -42.1858, -42.4743,
        -45.1846, -41.9935,
    ];
    let (model, _, prompt, _) = open();
    let dev = model.device();
    for step in [1, 4, prompt.len()] {
        let (mut cache, mut logits) = (model.cache(20), Array::scalar(dev, 0.0));
        for (part, start) in prompt.chunks(step).zip((0_i64..).step_by(step)) {
            let tokens = Array::from_slice(dev, [part.len()], part)?.cast();
            logits = model.logits(&tokens, &Array::scalar(dev, start), &mut cache)?.eval()?;
        }
        let errors = logits.slice(s![..;5000]) - Array::from_slice(dev, [11], &EVERY_5000TH)?;
        assert!(errors.norm_max().item()? < 1e-3, "{errors}");
        assert!((logits.mean().item()? + 42.88904).abs() < 1e-3);
        assert!((logits.std(0).item()? - 2.538024).abs() < 1e-4);
    }
    Ok(())
}

#[test]
fn the_likeliest_text_is_pytorchs_and_stops_at_the_context() -> Result<()> {
    let (model, tokenizer, prompt, options) = open();
    let tokens = Vec::from_iter(generate(&model, &prompt, &options)?.into_iter().map(|own| own.0));
    assert_eq!(
        tokenizer.decode(&tokens, &DecodeOptions::default()).unwrap(),
        " to read the book.\n"
    );

    assert_eq!(generate(&model, &prompt.repeat(200)[..1022], &options)?.len(), 2);
    let error = generate(&model, &[0; 1024], &options).unwrap_err();
    assert_eq!(error.to_string(), "the prompt's 1024 tokens fill the model's context of 1024");
    Ok(())
}

#[test]
fn a_missing_model_is_named() {
    let error = checkpoint::open(&Device::cpu(), "./absent").err().unwrap();
    assert_eq!(
        error.to_string(),
        "config.json of ./absent: that is neither a folder nor an OWNER/NAME"
    );
}

#[test]
fn another_kind_of_model_is_refused() {
    let error = checkpoint::parse_config(br#"{"tie_word_embeddings": false}"#).err().unwrap();
    assert_eq!(error.to_string(), "tie_word_embeddings is false, and only true is supported");
}

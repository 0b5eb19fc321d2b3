//! Pictures as PNG files, with three bytes to a pixel.

use std::fs::File;
use std::path::Path;

use crate::support::Result;

pub fn write(path: &Path, [width, height]: [u32; 2], pixels: &[u8]) -> Result<()> {
    let encode = || -> Result<()> {
        let mut encoder = png::Encoder::new(File::create(path)?, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixels)?;
        Ok(writer.finish()?)
    };
    encode().map_err(|error| format!("{}: {error}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}

#[cfg(test)]
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut reader = png::Decoder::new(std::io::BufReader::new(File::open(path)?)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    reader.next_frame(&mut pixels)?;
    Ok(pixels)
}

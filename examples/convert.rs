//! Converts with the default settings: `cargo run --release --example convert INPUT OUTPUT`.

use fits2zarr::{ConvertOptions, Monitor};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [input, output] = &arguments[..] else {
        return Err("usage: convert INPUT OUTPUT".into());
    };
    let (options, monitor) = (ConvertOptions::default(), Monitor::default());
    let report =
        fits2zarr::convert(&[input.parse()?], &output.parse()?, &options, &monitor).await?;
    println!("{} planes written", report.planes_written);
    Ok(())
}

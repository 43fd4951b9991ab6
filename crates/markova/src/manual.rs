//! Runs the manual's Rust examples as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!(concat!("../../../", $path))] mod $name {})*
    };
}

pages! {
    readme: "README.md",
    inputs: "docs/inputs.md",
    library: "docs/library.md",
    plots: "docs/plots.md",
    alignment: "docs/alignment.md",
    scan: "docs/scan.md",
    streaming: "docs/streaming.md",
    fitting: "docs/fitting.md",
    covariates: "docs/covariates.md",
    model_file: "docs/model-file.md",
    compare: "docs/compare.md",
    own_strategy: "docs/own-strategy.md",
}

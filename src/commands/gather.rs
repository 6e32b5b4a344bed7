//! Finds the input files, and reads their headers.

use std::sync::Arc;

use clap::Args;
use futures::{StreamExt, stream};
use itertools::Itertools;
use tokio_util::task::AbortOnDropHandle;

use crate::fits::{self, Product, TimeFrom};
use crate::report::Notices;
use crate::sky::{Hertz, Mjd};
use crate::source::FitsSource;
use crate::storage::{Access, File, Finder, FoundBy, Location};
use crate::{Error, ErrorKind, Result};

const CONCURRENT_HEADERS: usize = 64;

/// How files are found and read.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Inputs")]
pub struct InputOptions {
    /// Take inputs from this file too, one a line
    #[arg(long, value_name = "FILE")]
    pub from_list: Option<Location>,
    /// The image to read, by index from 0 or by EXTNAME [default: the first]
    #[arg(long)]
    pub hdu: Option<String>,
    /// The time of files that give none, in UTC or as an MJD
    #[arg(long)]
    pub time: Option<Mjd>,
    /// The frequency of files that give none, such as 1.4GHz
    #[arg(long, value_name = "HZ")]
    pub frequency: Option<Hertz>,
    /// Where times come from [default: header]
    #[arg(long, value_name = "SOURCE")]
    pub time_from: Option<TimeFrom>,
    /// Accept files that were edited without updating their DATASUM
    #[arg(long)]
    pub ignore_checksum: bool,
    /// Report files that cannot be read, and go on without them
    #[arg(long)]
    pub skip_bad: bool,
}

/// What the inputs hold.
#[derive(Debug, Default)]
pub struct Gathered {
    pub sources: Vec<FitsSource>,
    /// The files that cannot be read.
    pub bad: Vec<(File, Error)>,
    /// The inputs that name nothing.
    pub problems: Vec<Error>,
    pub notices: Notices,
}

/// Why a file cannot be read, with the way round it after its own remedy.
pub fn skippable(error: Error) -> Error {
    let remedy = error.help().unwrap_or("mend the file");
    let help = format!("{remedy}; or go on without it, with --skip-bad");
    error.with_help(help)
}

/// Looks for files, once or again and again.
pub struct Gatherer<'a> {
    pub finder: Finder,
    inputs: &'a [Location],
    options: &'a InputOptions,
    /// The products that have been seen at any time.
    products: Vec<Product>,
}

impl<'a> Gatherer<'a> {
    pub fn new(inputs: &'a [Location], options: &'a InputOptions, access: Access) -> Self {
        Self {
            finder: Finder::new(access),
            inputs,
            options,
            products: Vec::new(),
        }
    }

    /// Finds and describes all files.
    pub async fn gather(&mut self) -> Result<Gathered> {
        let (files, problems) = self.find().await?;
        let mut gathered = Gathered {
            problems,
            ..Gathered::default()
        };
        self.describe(files, &mut gathered).await?;
        if gathered.sources.is_empty() && gathered.bad.is_empty() && gathered.problems.is_empty() {
            let places = self.inputs.iter().chain(&self.options.from_list).join(", ");
            let others = gathered
                .notices
                .iter()
                .map(|notice| format!("; {notice}"))
                .join("");
            let error = Error::no_images(format!("found no FITS images in {places}{others}"));
            gathered
                .problems
                .push(error.with_help(
                    "check the location, or name the files or a glob that matches them",
                ));
        }
        Ok(gathered)
    }

    /// Every file, with the reason if it is not to be used, and the inputs that name nothing.
    pub async fn find(&mut self) -> Result<(Vec<(File, Option<&'static str>)>, Vec<Error>)> {
        let mut inputs = self.inputs.to_vec();
        if let Some(list) = &self.options.from_list {
            inputs.extend(self.finder.read_list(list).await?);
        }
        let (files, problems) = self
            .finder
            .find(&inputs, |folder| folder.ends_with(".zarr"))
            .await?;
        let product = |(file, by): &(File, FoundBy)| {
            (*by == FoundBy::Name || fits::has_fits_suffix(file.name()))
                .then(|| fits::product_of(file.name()))
        };
        let products = files.iter().map(product).collect_vec();
        for product in products.iter().flatten() {
            if !self.products.contains(product) {
                self.products.push(*product);
            }
        }
        let has = |product| self.products.contains(&product);
        let judge = |((file, by), product)| {
            let reason = match product {
                None => Some("not used, since they have no FITS suffix"),
                Some(Product::Combined) if has(Product::Image) => {
                    Some("not used, since they combine the channels of the -image files")
                }
                Some(Product::Auxiliary)
                    if has(Product::Image) || has(Product::Combined) || by == FoundBy::Folder =>
                {
                    Some("not used, since they are not -image files; a glob can pick them")
                }
                Some(_) => None,
            };
            (file, reason)
        };
        Ok((
            files.into_iter().zip(products).map(judge).collect(),
            problems,
        ))
    }

    /// Reads the headers of those of `files` that are to be used, and reports the others.
    pub async fn describe(
        &self,
        files: Vec<(File, Option<&'static str>)>,
        gathered: &mut Gathered,
    ) -> Result<()> {
        let InputOptions {
            hdu,
            time,
            frequency,
            time_from,
            ignore_checksum,
            ..
        } = self.options.clone();
        let options = Arc::new(fits::Options {
            hdu,
            time,
            frequency,
            time_from: time_from.unwrap_or_default(),
            ignore_checksum,
        });
        let mut used = Vec::new();
        for (file, reason) in files {
            match reason {
                Some(reason) => gathered.notices.add(reason, file),
                None => used.push(file),
            }
        }
        let describe = move |file: File| {
            let options = options.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                (fits::describe(&file, &options).await.map(Arc::new), file)
            }))
        };
        let mut described = stream::iter(used)
            .map(describe)
            .buffered(CONCURRENT_HEADERS)
            .boxed();
        while let Some(result) = described.next().await {
            match result.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic())) {
                (Ok(image), file) => {
                    image
                        .notes
                        .iter()
                        .for_each(|note| gathered.notices.add(note, &file));
                    gathered.sources.push(FitsSource { file, image });
                }
                (Err(error), file) if error.kind() == ErrorKind::Input => {
                    gathered.bad.push((file.clone(), error.about(file)))
                }
                (Err(error), _) => return Err(error),
            }
        }
        Ok(())
    }
}

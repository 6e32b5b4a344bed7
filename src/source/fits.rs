//! A FITS image as a source.

use std::fmt::{self, Display};
use std::sync::Arc;

use async_trait::async_trait;

use super::{Facts, Opened, Provenance, Source};
use crate::Result;
use crate::cpu::Cpu;
use crate::dataset::Digest;
use crate::fits::{Image, Reader};
use crate::sky::{Dtype, Window};
use crate::storage::File;
use crate::tile::{Mosaic, Patch};

/// A file and its image.
#[derive(Clone, Debug)]
pub struct FitsSource {
    pub file: File,
    pub image: Arc<Image>,
}

impl Display for FitsSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(f)
    }
}

#[async_trait]
impl Source for FitsSource {
    fn facts(&self) -> Facts<'_> {
        let image = &*self.image;
        Facts {
            grid: &image.grid,
            planes: &image.planes,
            channel_width: image.channel_width,
            name_time: image.name_time,
            dtype: image.dtype,
            units: image.units.as_deref(),
            telescope: image.telescope.as_deref(),
            object: image.object.as_deref(),
            observer: image.observer.as_deref(),
            header_bytes: image.header_bytes,
            value_bytes: image.value_bytes,
        }
    }

    fn name(&self, _: usize) -> &str {
        self.file.name()
    }

    fn identity(&self, plane: usize) -> Digest {
        let file = &self.file;
        Digest::of(&(
            file.name(),
            file.size(),
            file.version(),
            self.image.hdu.position(),
            plane,
        ))
    }

    fn grain(&self) -> [usize; 2] {
        [self.image.grid.shape()[0], 1]
    }

    fn memory_for(&self, [_, rows]: [usize; 2]) -> usize {
        self.image.hdu.memory_for(rows)
    }

    fn is_remote(&self) -> bool {
        self.file.location().as_path().is_none()
    }

    fn memory_when_open(&self) -> usize {
        self.image.hdu.memory_when_open()
    }

    async fn open(&self, cpu: &Cpu) -> Result<Arc<dyn Opened>> {
        let reader = Reader::open(&self.file, &self.image.hdu, cpu).await?;
        Ok(Arc::new(OpenFits {
            reader,
            image: self.image.clone(),
        }))
    }
}

struct OpenFits {
    reader: Reader,
    image: Arc<Image>,
}

#[async_trait]
impl Opened for OpenFits {
    async fn read(&self, plane: usize, window: &Window) -> Result<Arc<dyn Patch>> {
        Ok(Arc::new(Mosaic(
            self.reader.rows(plane, window.m.clone()).await?,
        )))
    }

    async fn provenance(&self, plane: usize, dtype: Dtype) -> Result<Provenance> {
        let header = self.image.plane_header(self.reader.header(), plane, dtype);
        Ok(Provenance::untouched(header))
    }

    async fn verify(&self) -> Result<()> {
        self.reader.verify().await
    }
}

//! Writes a file among those that may be there already.

use bytes::Bytes;

use crate::Result;
use crate::storage::{Content, Expect, Put, Store};

/// How much of an existing file is read at a time.
const COMPARED: usize = 4 << 20;

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Written,
    AlreadyThere,
    AnotherIsThere,
}

/// Writes `parts` as `name`, unless a file of that name exists and may not be replaced.
pub async fn write(folder: &Store, name: &str, parts: Vec<Bytes>, overwrite: bool) -> Result<Fate> {
    let length = parts.iter().map(|part| part.len() as u64).sum::<u64>();
    // Looking first saves an upload, and protects files on servers that ignore conditions.
    let mut size = folder.size(name).await?;
    if size.is_none() {
        match folder
            .put(name, parts.clone(), Expect::Absent, Content::Chunk)
            .await?
        {
            Put::Written => return Ok(Fate::Written),
            Put::Refused => size = folder.size(name).await?,
        }
    }
    if size == Some(length) && holds(folder, name, &parts).await? {
        return Ok(Fate::AlreadyThere);
    }
    if !overwrite {
        return Ok(Fate::AnotherIsThere);
    }
    let _written = folder
        .put(name, parts, Expect::Anything, Content::Chunk)
        .await?;
    Ok(Fate::Written)
}

async fn holds(folder: &Store, name: &str, parts: &[Bytes]) -> Result<bool> {
    let mut end = 0;
    for piece in parts.iter().flat_map(|part| part.chunks(COMPARED)) {
        let start = end;
        end += piece.len() as u64;
        if folder.get_range(name, start..end).await?.as_deref() != Some(piece) {
            return Ok(false);
        }
    }
    Ok(true)
}

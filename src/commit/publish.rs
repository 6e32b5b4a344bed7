//! Shows readers what is committed.

use std::collections::HashMap;

use bytes::Bytes;
use futures::future::try_join_all;

use super::Ledger;
use crate::Result;
use crate::dataset::Journal;
use crate::dataset::metadata::{self, Documents};
use crate::storage::{Content, Expect, Object, Put};

impl Ledger {
    /// Brings the metadata up to at least what `journal` has committed.
    pub async fn publish(&self, journal: &Journal) -> Result<()> {
        let wanted = journal.committed;
        self.publish_by(journal, |now| match now.published {
            Some(shown) if shown.union(wanted) == shown => Ok(None),
            _ if wanted.steps == 0 => Ok(None),
            shown => metadata::documents(now, shown).map(Some),
        })
        .await
    }

    /// Writes every document that differs from what the journal calls for.
    pub async fn republish(&self, journal: &Journal) -> Result<()> {
        self.publish_by(journal, |now| {
            (now.committed.steps > 0)
                .then(|| metadata::documents(now, None))
                .transpose()
        })
        .await
    }

    async fn publish_by(
        &self,
        journal: &Journal,
        derive: impl Fn(&Journal) -> Result<Option<Documents>>,
    ) -> Result<()> {
        let Some(shown) = self.show(journal, derive).await? else {
            return Ok(());
        };
        let record = |journal: &mut Journal| {
            journal.published = Some(shown.committed.union(journal.published.unwrap_or_default()));
            Ok(())
        };
        self.change(journal.epoch, record).await.map(drop)
    }

    /// Writes the documents that `derive` makes of a current journal, and returns that journal.
    ///
    /// Every ETag is read before the journal is. Whoever wrote what is replaced therefore had a
    /// journal no newer than this one, and no dimension can shrink.
    pub(super) async fn show(
        &self,
        journal: &Journal,
        derive: impl Fn(&Journal) -> Result<Option<Documents>>,
    ) -> Result<Option<Journal>> {
        let mut race = self.race();
        let mut next = derive(journal)?;
        while let Some(documents) = next {
            let keys = documents
                .stages()
                .into_iter()
                .flatten()
                .map(|(key, _)| key.clone());
            let read = async |key: String| self.store.get(&key).await.map(|object| (key, object));
            let objects: HashMap<_, _> = try_join_all(keys.map(read)).await?.into_iter().collect();
            let journal = self.read(journal.epoch).await?;
            next = derive(&journal)?;
            let Some(documents) = &next else { break };
            if !documents
                .stages()
                .into_iter()
                .flatten()
                .all(|(key, _)| objects.contains_key(key))
            {
                continue;
            }
            match self.write_stages(documents, &objects).await? {
                None => return Ok(Some(journal)),
                Some(key) => race.lost(key).await?,
            }
        }
        Ok(None)
    }

    /// Stops after a stage in which a swap was refused, and returns its key.
    async fn write_stages<'a>(
        &self,
        documents: &'a Documents,
        objects: &HashMap<String, Option<Object>>,
    ) -> Result<Option<&'a str>> {
        for stage in documents.stages() {
            let writes = stage
                .iter()
                .map(|(key, bytes)| self.write_document(key, bytes, objects[key].as_ref()));
            let results = try_join_all(writes.collect::<Vec<_>>()).await?;
            if let Some(at) = results.iter().position(|put| *put == Put::Refused) {
                return Ok(Some(&stage[at].0));
            }
        }
        Ok(None)
    }

    async fn write_document(&self, key: &str, bytes: &Bytes, old: Option<&Object>) -> Result<Put> {
        let expect = match old {
            Some(old) if old.bytes == bytes => return Ok(Put::Written),
            Some(old) => Expect::Version(old.version.clone()),
            None => Expect::Absent,
        };
        self.store
            .put(key, vec![bytes.clone()], expect, Content::Metadata)
            .await
    }
}

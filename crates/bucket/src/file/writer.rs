use std::io;
use std::sync::Arc;

use skidway_platform::disk::File;

use super::footer::Footer;
use crate::chunk::put_checksum;
use crate::filter::{STRIPES, stripe_of};
use crate::{BlockSummary, Bucket, EncodedBlock};

/// Writes a bucket into an empty file. It never syncs, and a step that failed can be tried again.
pub struct BucketWriter {
    file: Arc<dyn File>,
    footer: Footer,
    filters: Vec<Arc<[u8]>>,
}

impl BucketWriter {
    pub fn new(file: Arc<dyn File>) -> Self {
        Self { file, footer: Footer::default(), filters: Vec::new() }
    }

    pub fn append(&mut self, block: &EncodedBlock) -> io::Result<()> {
        let offset = self.footer.blocks_end();
        self.file.write_at(&block.bytes, offset)?;
        self.footer.blocks.push(BlockSummary { offset, ..block.summary.clone() });
        self.filters.push(block.filter.clone());
        Ok(())
    }

    /// The blocks so far, as a bucket that can be searched.
    pub fn view(&self) -> Bucket {
        Bucket::new(self.file.clone(), self.footer.clone(), Some(self.filters.clone()))
    }

    /// Writes the filters and the footer, which names the shards that the events came from.
    pub fn finish(&mut self, shards: &[u128]) -> io::Result<Bucket> {
        let footer = Footer { blocks: self.footer.blocks.clone(), shards: shards.to_vec() };
        let (mut pending, mut offset) = (Vec::new(), footer.blocks_end());
        for stripe in 0..STRIPES {
            let start = pending.len();
            self.filters
                .iter()
                .for_each(|filter| pending.extend_from_slice(stripe_of(filter, stripe)));
            put_checksum(&mut pending, start);
            if pending.len() >= 1 << 20 {
                self.file.write_at(&pending, offset)?;
                offset += pending.len() as u64;
                pending.clear();
            }
        }
        pending.extend(footer.to_bytes());
        self.file.write_at(&pending, offset)?;
        // A failed append may have left bytes further on.
        self.file.truncate(offset + pending.len() as u64)?;
        Ok(Bucket::new(self.file.clone(), footer, None))
    }
}

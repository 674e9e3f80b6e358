//! A batch as bytes, for journals: column after column, uncompressed.

use crate::wire::{Malformed, Reader, put_size, put_varint, unzigzag, zigzag};
use crate::{Event, EventBatch, Label, Texts};

impl EventBatch {
    /// Appends the batch to `out`.
    pub fn encode_into(&self, out: &mut Vec<u8>) {
        put_size(out, self.len());
        put_times(out, self.times());
        put_times(out, self.index_times());
        for label in Label::ALL {
            let (distinct, codes) = self.label(label);
            put_texts(out, distinct);
            codes.iter().for_each(|&code| put_varint(out, code.into()));
        }
        put_texts(out, self.fields());
        put_texts(out, self.raws());
    }

    /// Reads exactly what [`Self::encode_into`] wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let reader = &mut Reader::new(bytes);
        let count = reader.count()?;
        let times = read_times(reader, count)?;
        let index_times = read_times(reader, count)?;
        let mut labels: [Vec<&[u8]>; 4] = Default::default();
        for column in &mut labels {
            let distinct = read_texts(reader)?;
            for _ in 0..count {
                column.push(distinct[reader.index(distinct.len())?]);
            }
        }
        let (fields, raws) = (read_texts(reader)?, read_texts(reader)?);
        if fields.len() != count || raws.len() != count || !reader.rest().is_empty() {
            return Err(Malformed("a batch's columns differ in length"));
        }
        let mut batch = Self::with_capacity(raws.iter().map(|raw| raw.len()).sum());
        for row in 0..count {
            batch.push(Event {
                time: times[row],
                index_time: index_times[row],
                labels: labels.each_ref().map(|column| column[row]),
                raw: raws[row],
                fields: fields[row],
            });
        }
        Ok(batch)
    }
}

fn put_times(out: &mut Vec<u8>, times: &[i64]) {
    let mut previous = 0;
    for &time in times {
        put_varint(out, zigzag(time.wrapping_sub(previous)));
        previous = time;
    }
}

fn read_times(reader: &mut Reader<'_>, count: usize) -> Result<Vec<i64>, Malformed> {
    let mut time = 0i64;
    let next = |_| {
        time = time.wrapping_add(unzigzag(reader.varint()?));
        Ok(time)
    };
    (0..count).map(next).collect()
}

fn put_texts(out: &mut Vec<u8>, texts: &Texts) {
    put_size(out, texts.len());
    texts.iter().for_each(|text| put_size(out, text.len()));
    out.extend_from_slice(texts.bytes());
}

fn read_texts<'a>(reader: &mut Reader<'a>) -> Result<Vec<&'a [u8]>, Malformed> {
    let lengths: Vec<usize> =
        (0..reader.count()?).map(|_| reader.count()).collect::<Result<_, _>>()?;
    lengths.into_iter().map(|length| reader.bytes(length)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_survives_and_every_cut_is_refused() {
        let event = |time, host: &'static [u8], raw: &'static [u8]| Event {
            time,
            index_time: 7,
            labels: [b"main", host, b"", b"st"],
            raw,
            fields: b"{\"a\":1}",
        };
        let events =
            [event(i64::MIN, b"a", b"\xff\0"), event(i64::MAX, b"b", b""), event(0, b"a", b"x")];
        let batch: EventBatch = events.into_iter().collect();
        let mut bytes = Vec::new();
        batch.encode_into(&mut bytes);
        assert!(EventBatch::decode(&bytes).unwrap().iter().eq(events));
        for cut in 0..bytes.len() {
            assert!(EventBatch::decode(&bytes[..cut]).is_err(), "cut at {cut}");
        }
    }
}

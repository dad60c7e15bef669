//! Gives a retraction the value that its insert had. The key is the rest of the row, and the map holds those values.

use streamjob_api::Failure;

use super::{
    logic::{Group, Logic},
    output::Output,
    row::Sequence,
};

pub struct Recall;

impl Logic for Recall {
    async fn apply(
        &mut self,
        Group { key, changes, maps: [map, _], .. }: &mut Group<'_>,
        out: &mut Output<'_>,
    ) -> Result<(), Failure> {
        let mut sequence = Sequence::of(map)?;
        for change in changes[0] {
            out.cause = Some(change.cause);
            if change.weight > 0 {
                map.put(&sequence.next(), change.row).await?;
                out.push(&[key, change.row], 1).await?;
            } else if let Some((number, value)) = map.first_from(&[]).await? {
                map.remove(&number).await?;
                out.push(&[key, &value], -1).await?;
            }
        }
        sequence.save(map);
        Ok(())
    }
}

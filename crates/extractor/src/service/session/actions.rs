//! Does what the machine wants done.

use skidway_core::control::Control;
use skidway_core::{Batch, Class, Fault, Placement, now};
use skidway_envelope::{DeadLetter, Reject};

use super::{Done, Session};
use crate::{Action, ChunkBuilder, Job, Outcome, Work};

/// A batch above this is a chunk, whose memory is worth keeping for the next.
const CHUNK_BYTES: usize = 256 << 10;

impl Session<'_> {
    pub(super) async fn perform(&mut self) -> Result<(), Fault> {
        let (mut jobs, mut spent) = (Vec::new(), Vec::new());
        while let Some(action) = self.machine.next_action() {
            match action {
                Action::Send { lane, topic, batch } => {
                    self.producer
                        .send(&topic, lane, &batch)
                        .map_err(|fault| self.quarantine(self.machine.placement(lane), fault))?;
                    spent.extend((batch.byte_size() > CHUNK_BYTES).then_some(batch));
                }
                Action::Run(job) => jobs.push(job),
                Action::List => {
                    self.machine.listed(self.mysql.list_tables().await?);
                    self.retention = self.mysql.binlog_retention().await?;
                    self.watch_foreign_keys();
                }
                Action::FindForeignKeys => {
                    self.machine.found_foreign_keys(self.mysql.foreign_keys().await?)
                }
                Action::Estimate(name, limit) => match self.mysql.estimate_rows(&name, limit).await
                {
                    Ok(rows) => self.machine.estimated(&name, rows),
                    Err(fault) => self.machine.estimate_failed(&name, &fault),
                },
                Action::Describe(name) => match self.mysql.describe(&name).await {
                    Err(fault) if fault.class == Class::Fatal => return Err(fault),
                    description => self.machine.described(&name, description),
                },
                Action::Survey(names) => match self.mysql.survey(&names).await {
                    Err(fault) if fault.class == Class::Fatal => return Err(fault),
                    // Each is then read by itself, which tells what is wrong with it.
                    survey => self.machine.surveyed(&names, survey.unwrap_or_default()),
                },
                Action::OpenTopic(placement, partitions) => {
                    let topic = self.open_topic(&placement, partitions)?;
                    self.machine
                        .opened(&placement, topic)
                        .map_err(|fault| self.quarantine(placement, fault))?;
                }
                Action::Announce(notices) => {
                    let (source, generation) = (self.source, self.generation);
                    let record =
                        |notice| Control::Notice { source: source.to_owned(), generation, notice };
                    self.link.journal.publish(notices.into_iter().map(record))?;
                }
                Action::Store(checkpoint) => {
                    self.link.journal.append(
                        &self.link.cluster.topics.state(),
                        self.writer.records(checkpoint),
                    )?;
                    self.memory.position_lost = false;
                }
                Action::DeadLetter { topic, rejects } => {
                    let letter = |Reject { fault, key, value }: &Reject| {
                        DeadLetter::new(fault, &topic, Some(key), Some(value), now())
                    };
                    if let Some(Reject { fault, .. }) = rejects.first() {
                        tracing::warn!(
                            records = rejects.len(),
                            code = fault.code,
                            "sent to the DLQ: {fault}"
                        );
                    }
                    self.link.dead_letter(&rejects.iter().map(letter).collect::<Vec<_>>())?;
                }
            }
        }
        // Last, so that no more chunks are in memory than may be read at once.
        for job in jobs {
            let is_read = matches!(job.work, Work::Read { .. });
            self.spawn(job, spent.pop_if(|_| is_read).unwrap_or_default()).await?;
        }
        Ok(())
    }

    async fn spawn(
        &mut self,
        Job { id, table, form, work }: Job,
        spent: Batch,
    ) -> Result<(), Fault> {
        let encoder = self.codecs.encoder(&table, &form, &self.machine, &mut self.link).await;
        let encoder = Fault::confined(encoder)?;
        let mysql = self.mysql.clone();
        let outcome = async move {
            match work {
                Work::Split { after, skip, conditions } => {
                    let key = mysql.split(&table, &form.model, after.as_ref(), skip, &conditions);
                    key.await.map(Outcome::Split)
                }
                Work::Read { mut read, stamp, max_bytes } => {
                    let mut builder =
                        ChunkBuilder::new(form, encoder?, stamp, max_bytes, now()).reusing(spent);
                    if !builder.prepare(&mut read) {
                        return Ok(Outcome::NeedsCopy);
                    }
                    let chunk = mysql.read(&read, |row| builder.add(row)).await?;
                    Ok(builder.finish(chunk))
                }
                Work::Page { read, page, stamp, max_bytes } => {
                    let builder =
                        ChunkBuilder::new(form.clone(), encoder?, stamp, max_bytes, now());
                    page.read(&mysql, &read, &form, builder).await
                }
            }
        };
        self.tasks.spawn(async move { Done::Job(id, outcome.await) });
        Ok(())
    }

    fn open_topic(
        &mut self,
        placement: &Placement,
        partitions: u32,
    ) -> Result<Result<(String, i64), Fault>, Fault> {
        if let Some(fault) = self.memory.quarantine.remove(placement) {
            return Ok(Err(fault));
        }
        let opened = self.link.cluster.open_data_topic(placement, partitions);
        if let (Ok((address, _)), 1..) = (&opened, placement.partition) {
            self.producer.refresh(address);
        }
        Fault::confined(opened)
    }

    /// The topic now has a gap, so this session must end. The next pauses that topic's tables.
    pub(super) fn quarantine(&mut self, placement: Placement, fault: Fault) -> Fault {
        if fault.class == Class::Table {
            self.memory.quarantine.insert(placement, fault.clone());
        }
        fault
    }
}

//! The calls of the gRPC service.

use std::sync::Arc;

use proto::aggregator_server::Aggregator;
use proto::{Ack, Agent, Empty, LiveAgent, Upload};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::roster::Journaled;
use super::writer::Entry;
use super::{Shared, lock};

pub struct Service(pub Arc<Shared>);

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Aggregator for Service {
    type RecordStream = ReceiverStream<Result<Ack, Status>>;
    type LiveStream = tokio_stream::Iter<std::vec::IntoIter<Result<LiveAgent, Status>>>;

    async fn ping(&self, _: Request<Empty>) -> Answer<Empty> {
        Ok(Response::new(Empty {}))
    }

    async fn record(&self, request: Request<Streaming<Upload>>) -> Answer<Self::RecordStream> {
        let (acks, stream) = mpsc::channel(8);
        let shared = self.0.clone();
        tokio::spawn(async move {
            if let Err(status) = receive(&shared, request.into_inner(), &acks).await {
                let _ = acks.send(Err(status)).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }

    async fn live(&self, _: Request<Empty>) -> Answer<Self::LiveStream> {
        let agents = lock(&self.0.roster).live();
        Ok(Response::new(tokio_stream::iter(Vec::from_iter(agents.into_iter().map(Ok)))))
    }
}

/// Serves one agent's stream. An error ends that stream alone; the agent connects again and resends.
async fn receive(
    shared: &Shared,
    mut uploads: Streaming<Upload>,
    acks: &mpsc::Sender<Result<Ack, Status>>,
) -> Result<(), Status> {
    let mut next = uploads.message().await?;
    let facts = next.as_mut().and_then(|first| first.agent.take());
    let facts = facts.ok_or_else(|| Status::invalid_argument("the first upload must name the agent"))?;
    let session = Session::open(shared, facts).await?;
    while let Some(upload) = next {
        if acks.send(Ok(session.take(upload).await?)).await.is_err() {
            break;
        }
        next = uploads.message().await?;
    }
    Ok(())
}

struct Session<'a> {
    shared: &'a Shared,
    agent: u64,
    clock_domain: String,
}

impl<'a> Session<'a> {
    async fn open(shared: &'a Shared, facts: Agent) -> Result<Self, Status> {
        if !lock(&shared.roster).knows(facts.id) {
            shared.writer.write(Entry::Agent(Box::new(facts.clone()))).await.ok_or_else(unwritable)?;
        }
        let (agent, clock_domain) = (facts.id, facts.clock_domain.clone());
        lock(&shared.roster).connect(facts);
        Ok(Self { shared, agent, clock_domain })
    }

    async fn take(&self, Upload { batch, state, .. }: Upload) -> Result<Ack, Status> {
        let Self { shared, agent, clock_domain } = self;
        if batch.as_ref().is_some_and(|batch| !batch.is_intact()) {
            return Err(Status::data_loss("the batch does not match its checksum"));
        }
        let mut next_sequence = lock(&shared.roster).hear(*agent, state.as_ref());
        let is_leaving = batch.as_ref().is_some_and(|batch| batch.exit.is_some());
        if let Some(batch) = batch.filter(|batch| batch.sequence >= next_sequence) {
            let journaled = Journaled {
                next_sequence: batch.sequence.saturating_add(1),
                events: batch.events_before.saturating_add(batch.event_count),
                exit: batch.exit,
            };
            let last_state = state.filter(|_| is_leaving);
            shared
                .writer
                .write(Entry::Batch(*agent, Box::new((batch, last_state))))
                .await
                .ok_or_else(unwritable)?;
            lock(&shared.roster).advance(*agent, &journaled);
            next_sequence = journaled.next_sequence;
        }
        let probe_clock =
            *clock_domain != shared.clock_domain && lock(&shared.clock_turns).take(clock_domain, is_leaving);
        Ok(Ack { next_sequence, totals_only: shared.writer.is_short_of_room(), probe_clock })
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        lock(&self.shared.roster).disconnect(self.agent);
    }
}

fn unwritable() -> Status {
    Status::resource_exhausted("the journal cannot be written")
}

//! The service as agents and strangers meet it, on loopback.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use job::{LaunchKey, Manifest, RunDir};
use proto::aggregator_client::AggregatorClient;
use proto::batch::Builder;
use proto::client::{self, Client, Failure};
use proto::{Ack, Agent, Batch, Empty, Exit, Upload, clock_probe};
use ring::{Record, Sink};
use rocprof_dist_aggregator::journal::Journal;
use rocprof_dist_aggregator::{Config, Server};
use tonic::{Code, Status};

struct Scene {
    server: Server,
    address: SocketAddr,
    run: RunDir,
    _folder: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let key = LaunchKey { name: "test".into(), nonce: String::new(), repeatable: false };
        let run = job::claim(folder.path(), &Manifest::new(&key, Vec::new()).unwrap()).unwrap().run;
        let listen = Some(([127, 0, 0, 1], 0).into());
        let server = Server::start(Config { run: run.clone(), shard: 0, listen }).unwrap();
        Self { address: server.rendezvous().addresses[0], server, run, _folder: folder }
    }

    async fn client(&self) -> Client {
        client::connect(&[self.address], &self.run.token().unwrap()).await.unwrap().client
    }

    /// The last acknowledgement.
    async fn send(&self, id: u64, batches: Vec<Batch>) -> Result<Ack, Status> {
        let mut acks = self.client().await.record(uploads(id, batches)).await?.into_inner();
        let mut last = Ack::default();
        while let Some(ack) = acks.message().await? {
            last = ack;
        }
        Ok(last)
    }

    /// Each agent's id, events and completeness.
    fn stored(&self) -> Vec<(u64, u64, bool)> {
        let journal = Journal::open(&self.run.recording()).unwrap();
        assert_eq!((journal.damaged_bytes, journal.orphan_events), (0, 0));
        journal.agents.iter().map(|agent| (agent.facts.id, agent.events, agent.is_complete())).collect()
    }
}

fn uploads(id: u64, batches: Vec<Batch>) -> impl tokio_stream::Stream<Item = Upload> {
    let first =
        Upload { agent: Some(Agent { id, rank: Some(id as u32), ..Agent::default() }), ..Upload::default() };
    let rest = batches.into_iter().map(|batch| Upload { batch: Some(batch), ..Upload::default() });
    tokio_stream::iter([first].into_iter().chain(rest))
}

/// Three batches of ten events.
fn batches() -> Vec<Batch> {
    let mut builder = Builder::default();
    let batch = |number| {
        builder.records(0, 0, &[Record::default(); 10]);
        Batch { exit: (number == 2).then(Exit::default), ..builder.seal(number) }
    };
    (0..3).map(batch).collect()
}

#[tokio::test]
async fn an_acknowledged_batch_is_in_the_journal_once_however_often_it_came() {
    let scene = Scene::new();
    assert_eq!(scene.send(1, batches()[..2].into()).await.unwrap().next_sequence, 2);
    assert_eq!(scene.stored(), [(1, 20, false)]);
    assert_eq!(scene.send(1, [batches(), batches()].concat()).await.unwrap().next_sequence, 3);
    assert_eq!(scene.stored(), [(1, 30, true)]);
    assert_eq!((scene.server.progress().seen, scene.server.progress().finished), (1, 1));
}

#[tokio::test]
async fn an_oversized_or_corrupt_batch_ends_its_own_stream_and_no_other() {
    let scene = Scene::new();
    let (mut corrupt, mut oversized) = (batches(), batches());
    corrupt[1].checksum ^= 1;
    oversized[1].events = vec![0; proto::MAX_UPLOAD_BYTES].into();
    let (corrupt, oversized, sound) =
        tokio::join!(scene.send(1, corrupt), scene.send(2, oversized), scene.send(3, batches()));
    assert_eq!(corrupt.unwrap_err().code(), Code::DataLoss);
    assert!(oversized.is_err() && sound.is_ok());
    assert_eq!(scene.stored(), [(1, 10, false), (2, 10, false), (3, 30, true)]);
    scene.send(1, batches()).await.unwrap();
    assert_eq!(scene.stored()[0], (1, 30, true));
}

#[tokio::test]
async fn every_call_needs_the_token() {
    let scene = Scene::new();
    scene.send(1, batches()).await.unwrap();
    let token = scene.run.token().unwrap();
    for wrong in ["", "wrong", &token[..8], &format!("{token}0")] {
        assert_eq!(client::connect(&[scene.address], wrong).await.err(), Some(Failure::WrongToken));
        assert!(clock_probe::be_measured(scene.address, wrong, "stranger").is_err());
    }
    let mut stranger = AggregatorClient::connect(format!("http://{}", scene.address)).await.unwrap();
    assert_eq!(stranger.ping(Empty {}).await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(stranger.live(Empty {}).await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(stranger.record(uploads(2, batches())).await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(scene.stored(), [(1, 30, true)]);

    clock_probe::be_measured(scene.address, &token, "friend").unwrap();
    let clocks = Journal::open(&scene.run.recording()).unwrap().clocks;
    assert!(clocks.model("friend").is_some() && clocks.model("stranger").is_none());
}

#[tokio::test]
#[ignore = "waits out the time that a connection has to show the token"]
async fn a_connection_without_the_token_is_closed_and_one_with_it_stays() {
    let scene = Scene::new();
    let (uploads, body) = tokio::sync::mpsc::channel(1);
    let mut acks =
        scene.client().await.record(tokio_stream::wrappers::ReceiverStream::new(body)).await.unwrap();
    let greetings: [&[u8]; 3] =
        [b"", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0", &clock_probe::MAGIC];
    let strangers = greetings.map(|greeting| {
        let mut stream = TcpStream::connect(scene.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(25))).unwrap();
        stream.write_all(greeting).unwrap();
        stream
    });
    for mut stream in strangers {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    uploads.send(Upload { agent: Some(Agent::default()), ..Upload::default() }).await.unwrap();
    assert!(acks.get_mut().message().await.unwrap().is_some());
}

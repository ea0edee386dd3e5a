//! The check of the network: the tasks of a launch find rank 0 as agents find their aggregator,
//! through a shared folder and TCP, and bring it their verdicts.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use job::{Identity, LaunchKey, Locator, Manifest, Rendezvous, RunDir};

use super::{Examined, Status, Verdict};

const PAUSE: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_MESSAGE_BYTES: u64 = 64 << 10;
const ACCEPTED: &[u8] = b"accepted";
const SHARE_A_FOLDER: &str = "start in a folder that all hosts share, or record with --aggregator";
const OPEN_THE_FIREWALL: &str =
    "allow TCP between the hosts, or run `rocprof-dist aggregator --listen PORT` on a port that is open";

/// What this task should print: everyone's verdicts on rank 0, and none on a task that reached it.
pub fn gather(own: Examined, identity: &Identity, timeout: Duration) -> Vec<Examined> {
    let deadline = Instant::now() + timeout;
    let mut others = Vec::new();
    let key = LaunchKey::find(identity, None, &job::process_vars, &job::ancestors());
    let verdict = match (key, identity.size) {
        (_, Some(1)) => alone(),
        (Err(error), _) => Status::Warning.because(format!("not checked: {error}")),
        (_, None) => Status::Note.because("not checked: the launcher does not tell how many tasks there are"),
        (Ok(key), Some(size)) if identity.rank == 0 => receive(&key, size, deadline, &mut others)
            .unwrap_or_else(|error| {
                Status::Failure.because(format!("{error:#}")).mend("start in a folder that you can write")
            }),
        (Ok(key), _) => match deliver(&own, key, deadline) {
            Ok(()) => return Vec::new(),
            Err(verdict) => verdict,
        },
    };
    others.push(own);
    for task in &mut others {
        task.verdicts.push(("network".into(), verdict.clone()));
    }
    others
}

fn folder(key: &LaunchKey) -> PathBuf {
    format!(".rocprof-dist-doctor-{}", key.name).into()
}

fn alone() -> Verdict {
    let call = |listener: TcpListener| TcpStream::connect_timeout(&listener.local_addr()?, PATIENCE);
    match TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(call) {
        Ok(_) => {
            Status::Ok.because("TCP works on this host; run under srun or mpirun to check between hosts")
        }
        Err(error) => Status::Failure
            .because(format!("TCP to 127.0.0.1 fails: {error}"))
            .mend("bring the loopback interface up with `ip link set lo up`"),
    }
}

fn receive(key: &LaunchKey, size: u32, deadline: Instant, others: &mut Vec<Examined>) -> Result<Verdict> {
    let claim = job::claim(&folder(key), &Manifest::new(key, Vec::new())?)?;
    let arrived = listen(&claim.run, size, deadline);
    drop(claim.lease);
    let _ = std::fs::remove_dir_all(claim.run.path());
    let arrived = arrived?;
    let missing = Vec::from_iter((1..size).filter(|rank| !arrived.contains_key(rank)));
    others.extend(arrived.into_values());
    Ok(match missing.first() {
        None => {
            Status::Ok.because(format!("all {size} tasks found rank 0 through this folder, and reached it"))
        }
        Some(first) => Status::Failure
            .because(format!("{} of {size} tasks did not reach rank 0, such as rank {first}", missing.len()))
            .mend("see what those tasks print; if they start slowly, raise --timeout"),
    })
}

fn listen(run: &RunDir, size: u32, deadline: Instant) -> Result<BTreeMap<u32, Examined>> {
    let listener =
        TcpListener::bind((Ipv6Addr::UNSPECIFIED, 0)).or_else(|_| TcpListener::bind("0.0.0.0:0"))?;
    listener.set_nonblocking(true)?;
    let port = listener.local_addr()?.port();
    let addresses = proto::host::addresses().into_iter().chain([IpAddr::from(Ipv4Addr::LOCALHOST)]);
    let addresses = addresses.map(|address| SocketAddr::new(address, port)).collect();
    run.publish(0, &Rendezvous { addresses, host: job::hostname() })?;

    let token = run.token()?;
    let hear = |mut stream: TcpStream| {
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        let mut message = Vec::new();
        (&stream).take(MAX_MESSAGE_BYTES).read_to_end(&mut message).ok()?;
        let task: Examined = serde_json::from_slice(message.strip_prefix(token.as_bytes())?).ok()?;
        stream.write_all(ACCEPTED).ok().map(|()| (task.rank, task))
    };
    let mut arrived = BTreeMap::new();
    while arrived.len() + 1 < size as usize && Instant::now() < deadline {
        match listener.accept() {
            Ok((stream, _)) => arrived.extend(hear(stream)),
            Err(_) => std::thread::sleep(PAUSE),
        }
    }
    Ok(arrived)
}

fn deliver(own: &Examined, key: LaunchKey, deadline: Instant) -> Result<(), Verdict> {
    let locator = Locator::joining(folder(&key), key, own.rank);
    let find = || locator.run().and_then(|run| Some((run.rendezvous(0)?, run.token().ok()?)));
    let Some((Rendezvous { mut addresses, host }, token)) = retry(deadline, find) else {
        return Err(Status::Failure.because("rank 0's folder cannot be seen from here").mend(SHARE_A_FOLDER));
    };
    addresses.retain(|address| address.ip().is_loopback() == (host == own.host));
    let message = token + &serde_json::to_string(own).unwrap_or_default();
    let call = |address: &SocketAddr| {
        let mut stream = TcpStream::connect_timeout(address, PATIENCE).ok()?;
        stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now()) + PATIENCE)).ok()?;
        stream.write_all(message.as_bytes()).and_then(|()| stream.shutdown(Shutdown::Write)).ok()?;
        let mut answer = [0; ACCEPTED.len()];
        stream.read_exact(&mut answer).ok().filter(|()| answer == ACCEPTED)
    };
    retry(deadline, || addresses.iter().find_map(call)).ok_or_else(|| {
        let tried = Vec::from_iter(addresses.iter().map(SocketAddr::to_string)).join(", ");
        Status::Failure
            .because(format!("rank 0 on {host} cannot be reached at [{tried}]"))
            .mend(OPEN_THE_FIREWALL)
    })
}

/// Ever more slowly, since thousands of tasks may be asking one file server.
fn retry<T>(deadline: Instant, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut pause = PAUSE;
    loop {
        let result = attempt();
        if result.is_some() || Instant::now() >= deadline {
            return result;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(PATIENCE / 4);
    }
}

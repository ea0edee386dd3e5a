//! A running `rocprof-dist view`.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::{Launch, Run, Started, wait_until};

pub struct Viewer {
    pub process: Started,
    /// Such as `127.0.0.1:40123`.
    pub address: String,
    pub token: String,
}

impl Viewer {
    pub fn start(run: &Run) -> Self {
        let process = run.command("view", &[]).start();
        wait_until("the address", || process.stdout().contains("Ctrl+C") || !process.stderr().is_empty());
        let printed = process.stdout();
        let (_, url) = printed.split_once("http://").unwrap_or_else(|| panic!("{}", process.stderr()));
        let [address, token] = [0, 1].map(|part| url.split('/').nth(part).unwrap().to_owned());
        Self { process, address, token }
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.address, self.token)
    }

    /// The status and body of the answer to a whole path.
    pub fn request(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// The body at a path below the token.
    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let (status, body) = self.request(&format!("/{}/{path}", self.token));
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }
}

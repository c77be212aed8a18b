//! A test server that records each request's exact bytes, and can split or stall its responses.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

pub enum RawResponse {
    Whole(String),
    ByteByByte(String),
    /// Sends this much, then nothing until the client hangs up.
    Stall(String),
}

pub struct Request {
    pub head: String,
    pub body: String,
}

pub struct RawServer {
    pub base_url: String,
    served: Receiver<Request>,
}

impl RawServer {
    pub fn start(answers: Vec<RawResponse>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (sender, served) = channel();
        thread::spawn(move || {
            for answer in answers {
                let (mut connection, _) = listener.accept().unwrap();
                let request = read_request(&connection);
                // The client is free to hang up early, and the test to ignore the request.
                let _ = answer.send(&mut connection);
                let _ = sender.send(request);
            }
        });
        RawServer { base_url, served }
    }

    /// Waits for the next exchange to end.
    pub fn next_served(&self) -> Request {
        self.served.recv_timeout(Duration::from_secs(30)).expect("an exchange ends")
    }
}

impl RawResponse {
    fn send(self, connection: &mut TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        match self {
            RawResponse::Whole(text) => connection.write_all(text.as_bytes()),
            RawResponse::ByteByByte(text) => text.bytes().try_for_each(|byte| {
                thread::sleep(Duration::from_millis(1));
                connection.write_all(&[byte])
            }),
            RawResponse::Stall(text) => {
                connection.write_all(text.as_bytes())?;
                io::copy(connection, &mut io::sink()).map(drop)
            }
        }
    }
}

fn read_request(connection: &TcpStream) -> Request {
    let mut reader = BufReader::new(connection);
    let (mut head, mut body) = (String::new(), String::new());
    while reader.read_line(&mut head).unwrap() > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    reader.take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
    Request { head, body }
}

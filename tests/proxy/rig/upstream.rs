//! A model server on a loopback port of its own. It is written on bare sockets, to control how its bytes are split
//! and to see its client leave.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Backend, End, Reply, http};

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) path: String,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Value,
}

impl Seen {
    fn generates(&self) -> bool {
        ["/completions", "/api/chat", "/api/generate", "/v1/messages", "/v1/responses"]
            .iter()
            .any(|route| self.path.ends_with(route))
    }

    /// Whether the proxy has sent it to see how the server is. Any other `GET` bears its client's `User-Agent`.
    fn is_health_probe(&self) -> bool {
        self.body.is_null() && !self.headers.contains_key("user-agent")
    }

    /// Whether the proxy asks the model for a Yes or a No.
    fn is_question(&self) -> bool {
        let last = self.body["messages"].as_array().and_then(|messages| messages.last()?["content"].as_str());
        let limit = self.body["max_tokens"].as_u64().or(self.body["options"]["num_predict"].as_u64());
        limit == Some(8) && last.is_some_and(|text| text.contains("\"Yes\""))
    }
}

struct State {
    backend: Backend,
    model: &'static str,
    replies: VecDeque<Reply>,
    /// The answer to every question.
    vouches: bool,
    /// The real server that requests are passed to, in place of the script.
    tapped: Option<String>,
    /// Answers that replace the backend's own, by path.
    documents: HashMap<String, Value>,
    /// Header lines for every response.
    headers: &'static str,
    piece_bytes: usize,
    /// A path that is answered only after so long.
    slow: Option<(&'static str, Duration)>,
    seen: Vec<Seen>,
    resumed: bool,
    abandoned: bool,
}

pub(crate) struct Upstream {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Upstream {
    pub(crate) fn start(backend: Backend, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap(), backend, replies)
    }

    pub(crate) fn on(listener: TcpListener, backend: Backend, replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = replies.into_iter().collect();
        let state = State {
            backend,
            model: "m",
            replies,
            vouches: true,
            tapped: None,
            documents: HashMap::new(),
            headers: "",
            piece_bytes: usize::MAX,
            slow: None,
            seen: vec![],
            resumed: false,
            abandoned: false,
        };
        let upstream = Self { port: listener.local_addr().unwrap().port(), state: Arc::new(Mutex::new(state)) };
        let state = upstream.state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || {
                    let is_cut = answer(&socket, &state).is_err();
                    state.lock().unwrap().abandoned |= is_cut;
                });
            }
        });
        upstream
    }

    /// Records what a real server is asked. Replies come whole.
    pub(crate) fn tap(url: &str) -> Self {
        let upstream = Self::start(Backend::Generic, []);
        upstream.state.lock().unwrap().tapped = Some(url.to_owned());
        upstream
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// From now on it is this server with this model.
    pub(crate) fn become_(&self, backend: Backend, model: &'static str) {
        let mut state = self.state.lock().unwrap();
        (state.backend, state.model) = (backend, model);
    }

    /// From now on it answers `path`, query included, with `document`.
    pub(crate) fn serve(&self, path: &str, document: Value) {
        self.state.lock().unwrap().documents.insert(path.to_owned(), document);
    }

    /// Each of the `lines` ends in CRLF.
    pub(crate) fn send_headers(&self, lines: &'static str) {
        self.state.lock().unwrap().headers = lines;
    }

    pub(crate) fn delay(&self, path: &'static str, delay: Duration) {
        self.state.lock().unwrap().slow = Some((path, delay));
    }

    /// From now on it gives these in turn.
    pub(crate) fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().replies = replies.into_iter().collect();
    }

    /// From now on it answers each question with Yes, or with No.
    pub(crate) fn vouch(&self, vouches: bool) {
        self.state.lock().unwrap().vouches = vouches;
    }

    pub(crate) fn split_into(&self, piece_bytes: usize) {
        self.state.lock().unwrap().piece_bytes = piece_bytes;
    }

    pub(crate) fn resume(&self) {
        self.state.lock().unwrap().resumed = true;
    }

    /// Whether the connection of an unfinished reply has been closed.
    pub(crate) fn was_abandoned(&self) -> bool {
        self.state.lock().unwrap().abandoned
    }

    /// The requests that a client has caused. The proxy's health probes are left out, since one may come at any time.
    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen_with_probes().into_iter().filter(|seen| !seen.is_health_probe()).collect()
    }

    /// For what must hold of every request. The length and the order of this list are a matter of timing.
    pub(crate) fn seen_with_probes(&self) -> Vec<Seen> {
        self.state.lock().unwrap().seen.clone()
    }

    pub(crate) fn last_seen(&self) -> Seen {
        self.seen().pop().unwrap()
    }

    /// The bodies of the requests to generate, without the questions.
    pub(crate) fn generations(&self) -> Vec<Value> {
        self.seen().into_iter().filter(|seen| seen.generates() && !seen.is_question()).map(|seen| seen.body).collect()
    }

    pub(crate) fn questions(&self) -> Vec<Value> {
        self.seen().into_iter().filter(Seen::is_question).map(|seen| seen.body).collect()
    }
}

fn read_request(socket: &TcpStream) -> io::Result<Seen> {
    let mut reader = BufReader::new(socket);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::UnexpectedEof)?.to_owned();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Seen { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn answer(mut socket: &TcpStream, shared: &Mutex<State>) -> io::Result<()> {
    const JSON: &str = "application/json";
    let request = read_request(socket)?;
    let mut state = shared.lock().unwrap();
    state.seen.push(request.clone());
    let (backend, piece_bytes, tapped) = (state.backend, state.piece_bytes, state.tapped.clone());
    let description = backend.describe(request.path.split('?').next().unwrap(), state.model);
    let (description, headers) = (state.documents.get(&request.path).cloned().or(description), state.headers);
    let reply = match request.generates() {
        true if request.is_question() => Some(Reply::text(if state.vouches { "\"Yes\"" } else { "\"No\"" })),
        true if state.replies.len() > 1 => state.replies.pop_front(),
        true => state.replies.front().cloned(),
        false => None,
    };
    let is_unparsed = state.model == "hermes" && request.body["tool_choice"] == "none";
    let delay = state.slow.filter(|(path, _)| request.path.starts_with(path)).map(|(_, delay)| delay);
    drop(state);
    std::thread::sleep(delay.unwrap_or_default());

    let whole = |status: u16, content_type: &str, body: String| (status, content_type.to_owned(), vec![], vec![body]);
    let (status, content_type, start, rest) = match (&reply, tapped) {
        (_, Some(url)) => {
            let mut response = http(&(url + &request.path), &[], Some(&request.body).filter(|body| !body.is_null()));
            let body = response.body_mut().read_to_string().unwrap();
            whole(response.status().as_u16(), response.body().mime_type().unwrap_or(JSON), body)
        }
        (None, _) => {
            description.map_or_else(|| whole(404, JSON, "{}".into()), |body| whole(200, JSON, body.to_string()))
        }
        (Some(Reply::Error(status, message)), _) => whole(*status, JSON, backend.error(*status, message).to_string()),
        (Some(Reply::Raw(content_type, body)), _) => whole(200, content_type, body.clone()),
        (Some(Reply::Broken(content_type, start, _)), _) => {
            (200, (*content_type).to_owned(), vec![start.clone()], vec![])
        }
        (Some(Reply::NoHttp), _) => return socket.write_all(b"SSH-2.0\r\n"),
        (Some(Reply::Bytes(bytes)), _) => {
            socket.write_all(bytes)?;
            std::thread::sleep(Duration::from_millis(200));
            return Ok(());
        }
        (Some(Reply::Silence), _) => {
            let _ = socket.read(&mut [0]);
            shared.lock().unwrap().abandoned = true;
            return Ok(());
        }
        (Some(Reply::Say(say) | Reply::Pause(say)), _) => {
            let say = if is_unparsed { say.clone().unparsed() } else { say.clone() };
            let (content_type, start, rest) = backend.frames(&say, request.body["stream"] == true);
            (200, content_type.to_owned(), start, rest)
        }
    };

    socket.set_nodelay(true)?;
    write!(
        socket,
        "HTTP/1.1 {status} X\r\n{headers}content-type: {content_type}\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n"
    )?;
    write_chunks(socket, &start, piece_bytes)?;
    if let Some(Reply::Broken(_, _, end)) = &reply {
        return send_until(socket, end);
    }
    if matches!(reply, Some(Reply::Pause(_))) {
        socket.set_read_timeout(Some(Duration::from_millis(10)))?;
        while !shared.lock().unwrap().resumed {
            let closed = socket
                .read(&mut [0])
                .map_or_else(|error| error.kind() == io::ErrorKind::ConnectionReset, |count| count == 0);
            if closed {
                shared.lock().unwrap().abandoned = true;
                return Ok(());
            }
        }
    }
    write_chunks(socket, &rest, piece_bytes)?;
    socket.write_all(b"0\r\n\r\n")
}

/// A minute is as good as endless, and lets a failing test end.
fn send_until(socket: &TcpStream, end: &End) -> io::Result<()> {
    let (piece, pause) = match end {
        End::Cut => return Ok(()),
        End::Flood(piece) => (piece, Duration::ZERO),
        End::Trickle(piece) => (piece, Duration::from_millis(100)),
    };
    let started = Instant::now();
    while started.elapsed() < Duration::from_mins(1) {
        write_chunks(socket, std::slice::from_ref(piece), usize::MAX)?;
        std::thread::sleep(pause);
    }
    Ok(())
}

/// Each HTTP chunk reaches the proxy's decoder by itself, however TCP joins them.
fn write_chunks(mut socket: &TcpStream, frames: &[String], piece_bytes: usize) -> io::Result<()> {
    let bytes = frames.concat().into_bytes();
    let chunk = |piece: &[u8]| [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat();
    socket.write_all(&bytes.chunks(piece_bytes).flat_map(chunk).collect::<Vec<u8>>())
}

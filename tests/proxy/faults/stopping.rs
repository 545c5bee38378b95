//! The proxy is told to stop while turns are running.

use std::net::TcpStream;

use super::{assert_says, suffering};
use crate::rig::{Ask, Backend, End, GOOD_ADD, Proxy, Reply, Say, Socket, ask_add, eventually};

fn pause() -> Reply {
    Reply::Pause(Say::text("Let me add.").and_call("add", GOOD_ADD))
}

fn stops_accepting(proxy: &Proxy) {
    eventually("it stops accepting", || TcpStream::connect(proxy.url.trim_start_matches("http://")).is_err());
}

#[test]
fn running_turns_finish_and_idle_connections_hold_nothing_up() {
    for signal in ["TERM", "INT"] {
        let (mut proxy, upstream) = suffering(Backend::Generic, &[], [pause(), pause()]);
        let _idle = Socket::sending(&proxy, "");
        let turns = [false, true].map(|stream| Socket::asking(&proxy, &ask_add().streamed(stream)));
        eventually("both are generating", || upstream.generations().len() == 2);
        proxy.signal(signal);
        stops_accepting(&proxy);
        upstream.resume();
        for turn in turns {
            assert_says(&turn.read_to_end(), 200, r#""finish_reason":"tool_calls""#);
        }
        assert!(proxy.exit_status().success());
    }
}

#[test]
fn at_the_deadline_turns_end_with_an_error() {
    let (mut proxy, upstream) = suffering(Backend::Generic, &["--shutdown-timeout", "1"], vec![pause(); 3]);
    let asks = [(ask_add(), 503), (ask_add().streamed(true), 200), (Ask::new("Relayed").streamed(true), 200)];
    let turns = asks.map(|(ask, status)| (Socket::asking(&proxy, &ask), status));
    eventually("all are generating", || upstream.generations().len() == 3);
    proxy.signal("TERM");
    for (turn, status) in turns {
        assert_says(&turn.read_to_end(), status, "--shutdown-timeout");
    }
    assert!(proxy.exit_status().success());
}

#[test]
fn a_second_signal_does_not_wait() {
    let (mut proxy, _upstream) = suffering(Backend::Generic, &["--shutdown-timeout", "1h"], [pause()]);
    let mut turn = Socket::asking(&proxy, &ask_add().streamed(true));
    turn.read_until("Let");
    proxy.signal("INT");
    stops_accepting(&proxy);
    proxy.signal("INT");
    turn.read_until("tooljig is stopping");
    assert!(proxy.exit_status().success());
}

#[test]
fn a_feed_of_events_is_not_waited_for() {
    let feed = Reply::Broken("text/event-stream", String::new(), End::Trickle(": ping\n\n".into()));
    let (mut proxy, _upstream) = suffering(Backend::Generic, &["--shutdown-timeout", "1h"], [feed]);
    // The scripted server streams only on routes that generate.
    let mut subscriber = Socket::sending(&proxy, "GET /completions HTTP/1.1\r\n\r\n");
    subscriber.read_until("ping");
    proxy.signal("TERM");
    assert!(proxy.exit_status().success());
}

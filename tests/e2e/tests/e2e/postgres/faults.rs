//! Plain inserts stay single under kills, freezes, lost replies and outages.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sluicebox_harness::proxy::TcpProxy;
use sluicebox_harness::server::Server;
use sluicebox_harness::wait_until;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Load, NUMBERED};
use crate::support::watch::{blames, metrics, wait_for_status};

/// While table `gate` has a row, each insert waits inside its transaction.
const GATE: &str = "CREATE TABLE gate ();
    CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN WHILE EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NULL; END $$;
    CREATE TRIGGER wait AFTER INSERT ON t EXECUTE FUNCTION wait()";
/// The shortest session that the broker allows, and quick rebalances.
const QUICK_GROUP: &str = "[kafka.properties]\n'session.timeout.ms' = 6000\n'max.poll.interval.ms' = 6000\n'heartbeat.interval.ms' = 300";
const SESSIONS: &str = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sluicebox'";

#[test]
fn workers_that_are_killed_or_frozen_inside_a_transaction_write_nothing_twice() {
    let load = Load::new(6, &format!("{NUMBERED}; {GATE}"));
    let send = |round: u64| {
        (0..6).for_each(|partition| load.send_numbered(partition, round * 500..(round + 1) * 500))
    };
    let inside_a_transaction = |round, signal: &mut dyn FnMut()| {
        load.database.execute("INSERT INTO gate DEFAULT VALUES");
        send(round);
        wait_until("an insert waits", || {
            load.database.number(&format!("{SESSIONS} AND wait_event = 'PgSleep'")) > 0
        });
        signal();
        load.database.execute("DELETE FROM gate");
    };
    let mut killed = load.worker(&format!("connections = 2\n{QUICK_GROUP}"));
    send(0);
    killed.wait_until("the first round is written", || load.count() >= 3000);
    assert!(load.database.number(SESSIONS) <= 2);
    inside_a_transaction(1, &mut || killed.signal("KILL"));

    let mut frozen = load.worker(QUICK_GROUP);
    frozen.wait_until("the second round is written", || load.count() >= 6000);
    inside_a_transaction(2, &mut || frozen.signal("STOP"));

    let mut last = load.worker(QUICK_GROUP);
    last.wait_until("the third round is written", || load.count() >= 9000);
    last.wait_for_log("ended the session of a silent writer");
    frozen.signal("CONT");
    send(3);
    last.wait_until("the fourth round is written", || load.count() >= 12_000);
    frozen.stop();
    last.stop();
    load.expect_each_once(12_000);
}

#[test]
fn a_writer_that_has_been_overtaken_is_fenced() {
    let load = Load::new(1, NUMBERED);
    load.send_numbered(0, 0..10);
    let mut worker = load.worker("");
    worker.wait_until("it has begun", || load.count() == 10);
    worker.signal("STOP");
    load.send_numbered(0, 10..20);
    load.cp(&[]).expect(0, &[]);
    worker.signal("CONT");
    load.send_numbered(0, 20..30);
    worker.wait_until("it goes on", || load.database.number("SELECT max(n) FROM t") == 29);
    worker.stop();
    load.expect_each_once(30);
}

/// Relays a session, and closes it in place of the reply to the first commit of rows.
async fn lose_a_reply(mut client: TcpStream, server: String, lost: Arc<AtomicBool>) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    let (mut request, mut reply, mut has_rows) = (Vec::new(), Vec::new(), false);
    loop {
        tokio::select! {
            read = client.read_buf(&mut request) => if read? == 0 { return Ok(()) },
            read = server.read_buf(&mut reply) => if read? == 0 { return Ok(()) },
        }
        let replied = |tag: &[u8]| reply.windows(tag.len()).any(|window| window == tag);
        has_rows |= replied(b"SAVEPOINT\0");
        if has_rows && replied(b"COMMIT\0") && !lost.swap(true, Relaxed) {
            return Ok(());
        }
        server.write_all(&std::mem::take(&mut request)).await?;
        client.write_all(&std::mem::take(&mut reply)).await?;
    }
}

#[test]
fn a_commit_whose_reply_is_lost_is_counted_and_not_repeated() {
    let mut load = Load::new(1, NUMBERED);
    let (server, lost) = (load.database.address.clone(), Arc::new(AtomicBool::new(false)));
    let losing = lost.clone();
    let proxy = Server::start(move |client| {
        let relayed = lose_a_reply(client, server.clone(), losing.clone());
        async move { drop(relayed.await) }
    });
    load.url = load.url.replace(&load.database.address, &proxy.address.to_string()) + "?sslmode=disable";
    load.send_values(["bad"]);
    load.send_numbered(0, 0..100);
    load.cp(&[]).expect(3, &["100 records"]);
    assert!(lost.load(Relaxed));
    load.expect_each_once(100);
    load.expect_letters(&[(0, "malformed")]);
}

#[test]
fn outages_are_waited_out_and_make_no_dead_letters() {
    let mut load = Load::new(
        1,
        &format!(
            "{NUMBERED}; CREATE TABLE fault (code text);
             CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE code text := (SELECT * FROM fault);
                 BEGIN IF code IS NOT NULL THEN RAISE USING ERRCODE = code; END IF; RETURN NULL; END $$;
             CREATE TRIGGER fail AFTER INSERT ON t EXECUTE FUNCTION fail()"
        ),
    );
    let (proxy, name) = (TcpProxy::start(&load.database.address), load.database.name.clone());
    load.url = load.url.replace(&load.database.address, &proxy.address().to_string());
    proxy.cut();
    let mut worker = load.worker("");
    worker.wait_for_log("service is failing; retrying until it works");
    proxy.restore();
    worker.wait_for_readyz(200);

    let reconnect = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    let read_only =
        |is| format!("ALTER DATABASE {name} SET default_transaction_read_only = {is}; COMMIT; {reconnect}");
    let raised =
        |code| (code, format!("INSERT INTO fault VALUES ('{code}')"), "DELETE FROM fault".to_owned());
    let renamed = ("does not exist", "ALTER TABLE t RENAME TO u".into(), "ALTER TABLE u RENAME TO t".into());
    // A deadlock, a full disk and a lost permission.
    let outages = [
        raised("40P01"),
        raised("53100"),
        raised("42501"),
        renamed,
        ("25006", read_only("on"), read_only("off")),
    ];
    for ((problem, begin, end), round) in outages.iter().zip(0..) {
        load.database.execute(begin);
        load.send_numbered(0, round * 10..round * 10 + 10);
        wait_until(problem, || {
            worker.get("/readyz").is_some_and(|(status, body)| status == 503 && body.contains(problem))
        });
        load.database.execute(end);
        worker.wait_until("the records are written", || load.count() == round * 10 + 10);
    }
    proxy.cut();
    load.send_numbered(0, 50..60);
    let status = wait_for_status(&worker, "the server is blamed", |it| {
        blames(it, "postgres", "PostgreSQL at 127.0.0.1")
    });
    proxy.restore();
    worker.wait_until("the records are written", || load.count() == 60);
    worker.wait_for_readyz(200);
    wait_until("they are counted", || {
        metrics(&worker).iter().any(|(name, count)| name.contains("delivered") && *count == 60.0)
    });
    assert_eq!(worker.stop().dead_letters, 0);
    load.expect_each_once(60);
    assert!(!(status.to_string() + &worker.output()).contains("test-secret"));
}

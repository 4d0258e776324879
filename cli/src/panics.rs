//! A panic that nothing would recover from ends the process, so that it is started again.

use std::{panic, process, thread};

/// The Kafka connector's own threads. Nothing restarts one, and without it a worker would stall while it looks
/// alive, or stop as if it had been told to. A panic on one of the engine's threads fails a stream instead.
const VITAL: &str = "kafka-";

pub(crate) fn exit_with_vital_threads() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        if thread::current().name().is_some_and(|name| name.starts_with(VITAL)) {
            process::exit(1);
        }
    }));
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    use super::*;

    const THREAD: &str = "SLUICEBOX_TEST_THREAD";

    /// It runs itself again, as the process in which a thread panics.
    #[test]
    fn only_a_vital_thread_takes_the_process_with_it() {
        if let Ok(name) = env::var(THREAD) {
            exit_with_vital_threads();
            let _ = thread::Builder::new().name(name).spawn(|| panic!("a fault")).unwrap().join();
            return;
        }
        for (name, status) in [("kafka-group", 1), ("worker-0", 0)] {
            let mut command = Command::new(env::current_exe().unwrap());
            let output = command.args(["panics::", "--nocapture"]).env(THREAD, name).output().unwrap();
            assert_eq!(output.status.code(), Some(status), "{name}");
            assert!(String::from_utf8_lossy(&output.stderr).contains("a fault"));
        }
    }
}

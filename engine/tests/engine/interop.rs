//! Futures, readers, writers and codecs.

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use sluicebox_engine::testkit::{sink_probe, source_probe};
use sluicebox_engine::*;
use tokio::io::AsyncReadExt;
use tokio_util::codec::{LengthDelimitedCodec, LinesCodec};

use crate::{SECOND, engine_error, in_any_order};

#[test]
fn a_stream_gives_its_elements_then_its_failure_once() {
    in_any_order(async || {
        let items: Vec<_> =
            Source::from_iter(["1", "x"]).try_map(str::parse::<u8>).into_stream().collect().await;
        assert!(matches!(items[..], [Ok(1), Err(_)]));
    });
}

#[test]
fn a_live_stream_can_be_run_only_once() {
    in_any_order(async || {
        let source = Source::from_stream(futures::stream::iter([1]));
        assert_eq!(source.clone().to_vec().await.unwrap(), [1]);
        assert!(matches!(engine_error(&source.to_vec().await.unwrap_err()), EngineError::AlreadyRun(_)));
    });
}

#[test]
fn a_futures_sink_reports_why_the_stream_left_and_fails_it_if_dropped() {
    in_any_order(async || {
        let (mut sink, mut probe) = sink_probe().into_futures_sink();
        probe.cancel_with("full");
        tokio::time::sleep(SECOND).await;
        assert_eq!(sink.send(1).await.unwrap_err().to_string(), "full");
        let (sink, all) = Sink::<u8, _>::seq().into_futures_sink();
        drop(sink);
        assert!(matches!(engine_error(&all.await.unwrap_err()), EngineError::AbruptStop));
    });
}

#[test]
fn frames_survive_a_narrow_pipe() {
    in_any_order(async || {
        let frames = Vec::from_iter((0..40).map(|length| Bytes::from(vec![length; length.into()])));
        let (near, far) = tokio::io::duplex(7);
        let encoded = Source::from_iter(frames.clone()).encode(LengthDelimitedCodec::new());
        let written = encoded.start_with(Sink::from_async_write(near));
        let read = Source::from_async_read(far).decode(LengthDelimitedCodec::new()).to_vec();
        assert_eq!(read.await.unwrap(), frames);
        written.await.unwrap();
    });
}

#[test]
fn a_writer_is_flushed_while_upstream_is_silent_and_its_error_fails_the_stream() {
    in_any_order(async || {
        let (near, mut far) = tokio::io::duplex(64);
        let lines = source_probe().encode(LinesCodec::new());
        let (mut source, written) = lines.to_mat(Sink::from_async_write(near), Keep::both).start();
        source.send_next("a").await;
        assert_eq!(far.read_u16().await.unwrap().to_be_bytes(), *b"a\n");
        drop(far);
        source.send_next("b").await;
        assert!(written.await.unwrap_err().downcast_ref::<std::io::Error>().is_some());
    });
}

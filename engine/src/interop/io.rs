//! Between streams of bytes and tokio's readers, writers and codecs.

use std::{io, mem};

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite};
use tokio_util::codec::{BytesCodec, Decoder, Encoder, FramedWrite};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{OnError, poll_stream};
use crate::once::Once;
use crate::{
    Attempt, BoxError, Chain, Completion, Context, Flow, GraphStage, Inlet, Outlet, Sink, Source, StageResult,
};

const CHUNK: usize = 64 << 10;

impl Source<Bytes> {
    /// Reads up to 64 KiB on each demand, and completes at the end of the input. An error always
    /// fails the stream. Can be run once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_async_read(&b"text"[..]).to_vec().await?, ["text"]);
    /// # Ok(()) }
    /// ```
    pub fn from_async_read(reader: impl AsyncRead + Send + 'static) -> Self {
        let chunks = Once::new(ReaderStream::with_capacity(reader, CHUNK));
        poll_stream("from_stream", OnError::Fail, move || chunks.take("from_stream"))
    }
}

impl<Mat: 'static> Source<Bytes, Mat> {
    /// Runs this source on the [shared](crate::Materializer::shared) materializer as a reader.
    /// Dropping that cancels it.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use tokio::io::AsyncReadExt;
    /// let mut text = String::new();
    /// Source::from_iter(["te", "xt"]).map(bytes::Bytes::from).into_async_read().read_to_string(&mut text).await?;
    /// assert_eq!(text, "text");
    /// # Ok(()) }
    /// ```
    pub fn into_async_read(self) -> impl AsyncBufRead + Send + Unpin {
        StreamReader::new(self.into_stream().map_err(io::Error::other))
    }
}

impl Sink<Bytes, Completion<()>> {
    /// Writes each chunk and backpressures when `writer` does. Shuts it down when upstream completes.
    /// Can be run once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let (near, far) = tokio::io::duplex(64);
    /// Source::single("text".into()).start_with(Sink::from_async_write(near)).await?;
    /// assert_eq!(Source::from_async_read(far).to_vec().await?, ["text"]);
    /// # Ok(()) }
    /// ```
    pub fn from_async_write(writer: impl AsyncWrite + Send + 'static) -> Self {
        Self::from_futures_sink(FramedWrite::new(writer, BytesCodec::new()))
    }
}

impl<Head: 'static, Mat: 'static> Chain<Head, Bytes, Mat> {
    /// Emits each frame that a clone of `decoder` finds. Backpressures while it holds whole frames.
    ///
    /// An error is [supervised](crate::Supervision): decoding goes on with the bytes that are left,
    /// after a restart with a fresh clone. Two errors in a row that consume nothing fail the stream.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use tokio_util::codec::LinesCodec;
    /// let chunks = Source::from_iter(["a\nb", "c\n"]).map(bytes::Bytes::from);
    /// assert_eq!(chunks.decode(LinesCodec::new()).to_vec().await?, ["a", "bc"]);
    /// # Ok(()) }
    /// ```
    pub fn decode<D>(self, decoder: D) -> Chain<Head, D::Item, Mat>
    where
        D: Decoder<Error: Into<BoxError>> + Clone + Send + Sync + 'static,
    {
        self.via(Flow::from_stage("decode", |input, output| Decode {
            input,
            output,
            decoder: decoder.clone(),
            fresh: decoder,
            buffer: BytesMut::new(),
        }))
    }
}

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits the bytes that a clone of `encoder` makes of each element. An error is
    /// [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use tokio_util::codec::LinesCodec;
    /// assert_eq!(Source::single("a").encode(LinesCodec::new()).to_vec().await?, ["a\n"]);
    /// # Ok(()) }
    /// ```
    pub fn encode<E>(self, mut encoder: E) -> Chain<Head, Bytes, Mat>
    where
        E: Encoder<Out, Error: Into<BoxError>> + Clone + Send + Sync + 'static,
    {
        let mut buffer = BytesMut::new();
        self.try_map(move |element| {
            // A failed attempt may have left half a frame.
            buffer.clear();
            encoder.encode(element, &mut buffer).map(|()| buffer.split().freeze())
        })
    }
}

struct Decode<D: Decoder> {
    input: Inlet<Bytes>,
    output: Outlet<D::Item>,
    decoder: D,
    fresh: D,
    buffer: BytesMut,
}

impl<D: Decoder<Error: Into<BoxError>> + Clone + 'static> GraphStage for Decode<D> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.buffer.extend_from_slice(&self.input.grab());
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let ended = self.input.is_closed();
        let mut stuck = false;
        let frame = loop {
            let decode = if ended { D::decode_eof } else { D::decode };
            let before = self.buffer.len();
            let frame = decode(&mut self.decoder, &mut self.buffer);
            let was_stuck = mem::replace(&mut stuck, self.buffer.len() >= before);
            if was_stuck && stuck {
                break frame.map_err(Into::into)?;
            }
            match ctx.supervisor().attempt((), |()| frame)? {
                Attempt::Done(frame) => break frame,
                Attempt::Resume => {}
                Attempt::Restart => self.decoder = self.fresh.clone(),
            }
        };
        match frame {
            Some(frame) => self.output.push(frame),
            None if ended => ctx.complete_stage(),
            None => self.input.pull(),
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_available() { self.on_pull(0, ctx) } else { Ok(()) }
    }
}

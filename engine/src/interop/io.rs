//! Between streams of bytes and tokio's readers, writers and codecs.

use std::io;

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite};
use tokio_util::codec::{BytesCodec, Decoder, Encoder, FramedWrite};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{
    BoxError, Chain, Completion, Context, Flow, GraphStage, Inlet, Outlet, Sink, Source, StageResult,
};

const CHUNK: usize = 64 << 10;

impl Source<Bytes> {
    /// Reads up to 64 KiB on each demand, and completes at the end of the input. Can be run once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_async_read(&b"text"[..]).to_vec().await?, ["text"]);
    /// # Ok(()) }
    /// ```
    pub fn from_async_read(reader: impl AsyncRead + Send + 'static) -> Self {
        Self::from_try_stream(ReaderStream::with_capacity(reader, CHUNK))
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
    /// Emits each frame that a clone of `decoder` finds, and fails if it does. Backpressures while it
    /// holds whole frames.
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
            decoder,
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
    buffer: BytesMut,
}

impl<D: Decoder<Error: Into<BoxError>> + 'static> GraphStage for Decode<D> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.buffer.extend_from_slice(&self.input.grab());
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let ended = self.input.is_closed();
        let frame = if ended {
            self.decoder.decode_eof(&mut self.buffer)
        } else {
            self.decoder.decode(&mut self.buffer)
        };
        match frame.map_err(Into::into)? {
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

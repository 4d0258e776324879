package peer;

import com.typesafe.config.Config;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.pekko.NotUsed;
import org.apache.pekko.stream.Materializer;
import org.apache.pekko.stream.connectors.s3.javadsl.S3;
import org.apache.pekko.stream.javadsl.Compression;
import org.apache.pekko.stream.javadsl.Framing;
import org.apache.pekko.stream.javadsl.FramingTruncation;
import org.apache.pekko.stream.javadsl.Source;
import org.apache.pekko.stream.javadsl.StreamConverters;
import org.apache.pekko.util.ByteString;

/** The records of objects, in groups. */
final class Downloads {
  private static final ByteString NEWLINE = ByteString.fromString("\n");
  private static final int MAX_LINE_BYTES = 1 << 20;
  private static final Duration READ_TIMEOUT = Duration.ofMinutes(1);

  private final Reading reading;
  private final int groupSize;
  private final int gunzipChunk;
  private final boolean blocking;

  Downloads(Config settings, Reading reading) {
    this.reading = reading;
    this.groupSize = settings.getInt("records-per-envelope");
    this.gunzipChunk = settings.getBytes("gunzip-chunk").intValue();
    this.blocking = settings.getBoolean("blocking-readers");
  }

  Source<List<byte[]>, NotUsed> records(ObjectName object) {
    Source<ByteString, ?> bytes = S3.getObject(object.bucket(), object.key());
    Source<List<byte[]>, ?> groups = blocking ? throughLibrary(object, bytes) : lines(object, bytes);
    return groups.mapMaterializedValue(ignored -> NotUsed.getInstance());
  }

  private Source<List<byte[]>, ?> lines(ObjectName object, Source<ByteString, ?> bytes) {
    Source<ByteString, ?> text =
        object.isGzip() ? bytes.via(Compression.gzipDecompress(gunzipChunk)) : bytes;
    return text.via(Framing.delimiter(NEWLINE, MAX_LINE_BYTES, FramingTruncation.ALLOW))
        .map(ByteString::toArrayUnsafe)
        .grouped(groupSize);
  }

  /** A library that reads an InputStream blocks, so unfoldResource runs it on the pool for that. */
  private Source<List<byte[]>, ?> throughLibrary(ObjectName object, Source<ByteString, ?> bytes) {
    return Source.fromMaterializer(
        (materializer, attributes) ->
            Source.unfoldResource(
                () -> open(object, bytes, materializer), this::nextGroup, it -> it.bytes().close()));
  }

  private record Open(InputStream bytes, Records records) {}

  private Open open(ObjectName object, Source<ByteString, ?> source, Materializer materializer)
      throws IOException {
    InputStream stored = source.runWith(StreamConverters.asInputStream(READ_TIMEOUT), materializer);
    InputStream bytes = reading.unpack(object, stored);
    return new Open(bytes, reading.records(bytes));
  }

  private Optional<List<byte[]>> nextGroup(Open open) throws IOException {
    var group = new ArrayList<byte[]>(groupSize);
    for (byte[] record; group.size() < groupSize && (record = open.records().next()) != null; ) {
      group.add(record);
    }
    return group.isEmpty() ? Optional.empty() : Optional.of(group);
  }
}

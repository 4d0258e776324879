package peer;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.pekko.kafka.ConsumerMessage.CommittableMessage;
import org.apache.pekko.kafka.ConsumerMessage.CommittableOffset;
import org.apache.pekko.util.ByteString;

/** One partition's files, in memory, by a field and the hour. Each closes on a count of records. */
final class OpenFiles<R> {
  private static final long HOUR_MILLIS = 3_600_000;
  private static final int CHUNK = 64 << 10;
  private static final DateTimeFormatter HOUR_FOLDERS =
      DateTimeFormatter.ofPattern("'date='uuuu-MM-dd'/hour='HH").withZone(ZoneOffset.UTC);

  record Closed(String key, ByteString bytes) {}

  /** Files to upload, and what may be committed once they and all earlier ones are up. */
  record Shipment(List<Closed> files, Optional<CommittableOffset> offset) {}

  private record Folder(String value, long hour) {}

  private final Writing<R> writing;
  private final String field;
  private final int recordsPerFile;
  /** The oldest comes first. */
  private final Map<Folder, File> open = new LinkedHashMap<>();

  private CommittableOffset last;

  OpenFiles(Writing<R> writing, String field, int recordsPerFile) {
    this.writing = writing;
    this.field = field;
    this.recordsPerFile = recordsPerFile;
  }

  Shipment add(List<CommittableMessage<byte[], byte[]>> batch) throws IOException {
    var closed = new ArrayList<Closed>();
    for (var message : batch) {
      var record = message.record();
      R row = writing.parser().parse(record.value());
      var value = new String(writing.folder().apply(row), StandardCharsets.UTF_8);
      var folder = new Folder(value, record.timestamp() / HOUR_MILLIS);
      File file = open.get(folder);
      if (file == null) {
        file = new File(key(folder, record));
        open.put(folder, file);
      }
      file.encoder.rows().append(row);
      if (++file.count == recordsPerFile) {
        closed.add(open.remove(folder).close());
      }
      last = message.committableOffset();
    }
    var stored = open.isEmpty() ? last : open.values().iterator().next().before;
    return new Shipment(closed, Optional.ofNullable(stored));
  }

  private String key(Folder folder, ConsumerRecord<?, ?> first) {
    String hour = HOUR_FOLDERS.format(Instant.ofEpochMilli(first.timestamp()));
    String name = first.partition() + "-" + first.offset() + writing.extension();
    return String.join("/", first.topic(), field + "=" + folder.value(), hour, name);
  }

  private final class File {
    private final String key;
    private final CommittableOffset before = last;
    private final Chunks stored = new Chunks();
    private final Writing.RowFile<R> encoder;
    private int count;

    File(String key) throws IOException {
      this.key = key;
      this.encoder = writing.opener().open(new BufferedOutputStream(stored, CHUNK));
    }

    Closed close() throws IOException {
      encoder.end().close();
      return new Closed(key, stored.bytes);
    }
  }

  /** Grows without copying what it already holds. */
  private static final class Chunks extends OutputStream {
    private ByteString bytes = ByteString.emptyByteString();

    @Override
    public void write(byte[] chunk, int offset, int length) {
      bytes = bytes.concat(ByteString.fromArray(chunk, offset, length));
    }

    @Override
    public void write(int oneByte) {
      write(new byte[] {(byte) oneByte}, 0, 1);
    }
  }
}

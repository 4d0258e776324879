package peer;

import com.github.luben.zstd.RecyclingBufferPool;
import com.github.luben.zstd.ZstdOutputStreamNoFinalizer;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.util.function.Function;
import java.util.zip.GZIPOutputStream;

/** How a record becomes a row, which names its folder, and how rows become a file. */
record Writing<R>(String extension, Parser<R> parser, Function<R, byte[]> folder, Opener<R> opener) {
  /** Large enough that calls into a native codec are few. */
  private static final int BUFFER = 128 << 10;

  interface Parser<R> {
    R parse(byte[] json) throws IOException;
  }

  interface Opener<R> {
    RowFile<R> open(OutputStream stored) throws IOException;
  }

  interface Appender<R> {
    void append(R row) throws IOException;
  }

  record RowFile<R>(Appender<R> rows, Closeable end) {}

  /** The format called {@code name}, in folders by {@code field}, with its codec at {@code level}. */
  static Writing<?> of(String name, String field, int level) {
    return switch (name) {
      case "zstd" -> lines(".jsonl.zst", field, stored -> lineFile(zstd(stored, level)));
      case "gzip" -> lines(".jsonl.gz", field, stored -> lineFile(new Gzip(stored, level)));
      case "avro" -> table(".avro", field, AvroFile::open);
      case "parquet" -> table(".parquet", field, stored -> ParquetFile.open(stored, level));
      default -> throw new IllegalArgumentException("there is no format " + name);
    };
  }

  /** A line is parsed only as far as the field, and is copied as it is. */
  private static Writing<byte[]> lines(String extension, String field, Opener<byte[]> opener) {
    return new Writing<>(extension, json -> json, new Reading(Reading.Format.LINES, field)::key, opener);
  }

  /** One parse serves both the folder and the file. */
  private static Writing<Object[]> table(String extension, String field, Opener<Object[]> opener) {
    int column = EventColumns.NAMES.indexOf(field);
    return new Writing<>(extension, EventColumns::parse, cells -> (byte[]) cells[column], opener);
  }

  private static RowFile<byte[]> lineFile(OutputStream codec) {
    var out = new BufferedOutputStream(codec, BUFFER);
    return new RowFile<>(
        line -> {
          out.write(line);
          out.write('\n');
        },
        out);
  }

  private static OutputStream zstd(OutputStream stored, int level) throws IOException {
    return new ZstdOutputStreamNoFinalizer(stored, RecyclingBufferPool.INSTANCE, level);
  }

  private static final class Gzip extends GZIPOutputStream {
    Gzip(OutputStream stored, int level) throws IOException {
      super(stored, BUFFER);
      def.setLevel(level);
    }
  }
}

package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.github.luben.zstd.RecyclingBufferPool;
import com.github.luben.zstd.ZstdInputStreamNoFinalizer;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Locale;
import java.util.zip.GZIPInputStream;

/** How objects are read, and the field that keys each record, which may be null. */
record Reading(Format format, String keyField) {
  /** Shared, so that parsers find field names and buffers ready. */
  static final JsonFactory JSON = new JsonFactory();

  enum Format {
    LINES,
    CSV,
    CLOUDTRAIL,
    AVRO,
    PARQUET,
    XML
  }

  static Reading fromEnvironment() {
    String format = System.getenv().getOrDefault("FORMAT", "lines");
    return new Reading(Format.valueOf(format.toUpperCase(Locale.ROOT)), System.getenv("KEY_FIELD"));
  }

  /** Both codecs are native code. Large buffers keep the calls into it few. */
  InputStream unpack(ObjectName object, InputStream stored) throws IOException {
    if (object.isZstd()) {
      return new ZstdInputStreamNoFinalizer(stored, RecyclingBufferPool.INSTANCE);
    }
    return object.isGzip() ? new GZIPInputStream(stored, 64 << 10) : stored;
  }

  Records records(InputStream bytes) throws IOException {
    return switch (format) {
      case LINES -> new Frames(bytes)::nextLine;
      case CSV -> new CsvRows(bytes);
      case CLOUDTRAIL -> new CloudTrailEvents(bytes);
      case AVRO -> new AvroRows(bytes);
      case PARQUET -> new ParquetRows(bytes);
      case XML -> new Frames(bytes).between("<event>", "</event>");
    };
  }

  boolean isKeyed() {
    return keyField != null;
  }

  /** Streams through the record only as far as the field, and builds no tree. */
  byte[] key(byte[] record) {
    try (JsonParser parser = JSON.createParser(record)) {
      parser.nextToken();
      for (String name; (name = parser.nextFieldName()) != null; parser.skipChildren()) {
        parser.nextToken();
        if (name.equals(keyField)) {
          return parser.getText().getBytes(StandardCharsets.UTF_8);
        }
      }
      return null;
    } catch (IOException malformed) {
      throw new UncheckedIOException(malformed);
    }
  }
}

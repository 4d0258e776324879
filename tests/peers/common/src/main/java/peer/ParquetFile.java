package peer;

import java.io.IOException;
import java.io.OutputStream;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.conf.ParquetConfiguration;
import org.apache.parquet.conf.PlainParquetConfiguration;
import org.apache.parquet.hadoop.ParquetWriter;
import org.apache.parquet.hadoop.api.WriteSupport;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.DelegatingPositionOutputStream;
import org.apache.parquet.io.OutputFile;
import org.apache.parquet.io.PositionOutputStream;
import org.apache.parquet.io.api.Binary;
import org.apache.parquet.io.api.RecordConsumer;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.MessageTypeParser;

/** Cells go straight to parquet-java's consumer, where AvroParquetWriter would need records. */
@SuppressWarnings("deprecation") // The methods that take Hadoop's Configuration are abstract.
final class ParquetFile extends WriteSupport<Object[]> {
  private static final MessageType SCHEMA = schema();
  private static final String[] NAMES = EventColumns.NAMES.toArray(String[]::new);

  private RecordConsumer out;

  static Writing.RowFile<Object[]> open(OutputStream stored, int level) throws IOException {
    // Hadoop's Configuration would parse its XML defaults for every file.
    var settings = new PlainParquetConfiguration();
    settings.set("parquet.compression.codec.zstd.level", String.valueOf(level));
    // Sluicebox writes neither page checksums nor size statistics.
    var builder =
        new Builder(new Streamed(stored))
            .withConf(settings)
            .withCompressionCodec(CompressionCodecName.ZSTD)
            .withPageWriteChecksumEnabled(false)
            .withSizeStatisticsEnabled(false);
    EventColumns.SELDOM_REPEATED.forEach(name -> builder.withDictionaryEncoding(name, false));
    ParquetWriter<Object[]> file = builder.build();
    return new Writing.RowFile<>(file::write, file);
  }

  private static MessageType schema() {
    var text = new StringBuilder("message event {");
    for (String name : EventColumns.NAMES) {
      String column = EventColumns.isNumber(name) ? "optional int64 %s;" : "optional binary %s (STRING);";
      text.append(column.formatted(name));
    }
    return MessageTypeParser.parseMessageType(text + "}");
  }

  @Override
  public WriteContext init(Configuration unused) {
    return new WriteContext(SCHEMA, Map.of());
  }

  @Override
  public WriteContext init(ParquetConfiguration unused) {
    return new WriteContext(SCHEMA, Map.of());
  }

  @Override
  public void prepareForWrite(RecordConsumer consumer) {
    out = consumer;
  }

  @Override
  public void write(Object[] cells) {
    out.startMessage();
    for (int column = 0; column < cells.length; column++) {
      if (cells[column] == null) {
        continue;
      }
      out.startField(NAMES[column], column);
      if (cells[column] instanceof byte[] text) {
        out.addBinary(Binary.fromConstantByteArray(text));
      } else {
        out.addLong((Long) cells[column]);
      }
      out.endField(NAMES[column], column);
    }
    out.endMessage();
  }

  private static final class Builder extends ParquetWriter.Builder<Object[], Builder> {
    Builder(OutputFile file) {
      super(file);
    }

    @Override
    protected Builder self() {
      return this;
    }

    @Override
    protected WriteSupport<Object[]> getWriteSupport(Configuration unused) {
      return new ParquetFile();
    }

    @Override
    protected WriteSupport<Object[]> getWriteSupport(ParquetConfiguration unused) {
      return new ParquetFile();
    }
  }

  private record Streamed(OutputStream stored) implements OutputFile {
    @Override
    public PositionOutputStream create(long blockSize) {
      return new DelegatingPositionOutputStream(stored) {
        private long position;

        @Override
        public long getPos() {
          return position;
        }

        @Override
        public void write(int oneByte) throws IOException {
          stored.write(oneByte);
          position++;
        }

        @Override
        public void write(byte[] bytes) throws IOException {
          write(bytes, 0, bytes.length);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
          stored.write(bytes, offset, length);
          position += length;
        }
      };
    }

    @Override
    public PositionOutputStream createOrOverwrite(long blockSize) {
      return create(blockSize);
    }

    @Override
    public boolean supportsBlockSize() {
      return false;
    }

    @Override
    public long defaultBlockSize() {
      return 0;
    }
  }
}

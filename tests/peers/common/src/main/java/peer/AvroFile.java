package peer;

import java.io.IOException;
import java.io.OutputStream;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.io.DatumWriter;
import org.apache.avro.io.Encoder;

/** Cells go straight to Avro's encoder, where GenericDatumWriter would resolve a union for each. */
final class AvroFile implements DatumWriter<Object[]> {
  private static final Schema SCHEMA = schema();

  static Writing.RowFile<Object[]> open(OutputStream stored) throws IOException {
    var file = new DataFileWriter<>(new AvroFile());
    file.setCodec(CodecFactory.snappyCodec()).setFlushOnEveryBlock(false);
    file.create(SCHEMA, stored);
    return new Writing.RowFile<>(file::append, file);
  }

  private static Schema schema() {
    var fields = SchemaBuilder.record("Event").fields();
    for (String name : EventColumns.NAMES) {
      fields = EventColumns.isNumber(name) ? fields.optionalLong(name) : fields.optionalString(name);
    }
    return fields.endRecord();
  }

  @Override
  public void setSchema(Schema schema) {}

  @Override
  public void write(Object[] cells, Encoder out) throws IOException {
    for (Object cell : cells) {
      out.writeIndex(cell == null ? 0 : 1);
      if (cell instanceof byte[] text) {
        out.writeBytes(text);
      } else if (cell instanceof Long number) {
        out.writeLong(number);
      }
    }
  }
}

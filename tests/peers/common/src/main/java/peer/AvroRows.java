package peer;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.InputStream;
import org.apache.avro.Schema;
import org.apache.avro.file.DataFileStream;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.util.Utf8;

/**
 * Flat Avro rows as JSON. It uses Avro's fast reader and one record for all rows, and its strings
 * stay UTF-8. Avro's own JSON encoder is slower, and wraps unions.
 */
final class AvroRows implements Records {
  private final DataFileStream<GenericRecord> file;
  private final JsonRows json;
  private final int columns;
  private GenericRecord row;

  AvroRows(InputStream bytes) throws IOException {
    var data = new GenericData().setFastReaderEnabled(true);
    file = new DataFileStream<>(bytes, new GenericDatumReader<>(null, null, data));
    var fields = file.getSchema().getFields();
    json = new JsonRows(fields.stream().map(Schema.Field::name));
    columns = fields.size();
  }

  @Override
  public byte[] next() throws IOException {
    if (!file.hasNext()) {
      return null;
    }
    row = file.next(row);
    for (int column = 0; column < columns; column++) {
      write(row.get(column), json.field(column));
    }
    return json.take();
  }

  private static void write(Object value, JsonGenerator out) throws IOException {
    if (value instanceof Utf8 text) {
      out.writeUTF8String(text.getBytes(), 0, text.getByteLength());
    } else if (value instanceof Integer number) {
      out.writeNumber(number.intValue());
    } else {
      out.writeObject(value);
    }
  }
}

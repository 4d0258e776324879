package peer;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.io.SerializedString;
import com.fasterxml.jackson.core.util.ByteArrayBuilder;
import java.io.IOException;
import java.util.stream.Stream;

/** Writes rows as JSON objects, with one generator and buffer for all and names encoded once. */
final class JsonRows {
  private final SerializedString[] names;
  private final ByteArrayBuilder buffer = new ByteArrayBuilder(4 << 10);
  private final JsonGenerator generator;

  JsonRows(Stream<String> names) throws IOException {
    this.names = names.map(SerializedString::new).toArray(SerializedString[]::new);
    this.generator = Reading.JSON.createGenerator(buffer).setRootValueSeparator(null);
  }

  /** Writes a column's name, and gives the generator for its value. Column 0 starts a row. */
  JsonGenerator field(int column) throws IOException {
    if (column == 0) {
      generator.writeStartObject();
    }
    generator.writeFieldName(names[column]);
    return generator;
  }

  /** Ends the row. */
  byte[] take() throws IOException {
    generator.writeEndObject();
    generator.flush();
    byte[] row = buffer.toByteArray();
    buffer.reset();
    return row;
  }
}

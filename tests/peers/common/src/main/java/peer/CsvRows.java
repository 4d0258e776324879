package peer;

import de.siegmar.fastcsv.reader.AbstractBaseCsvCallbackHandler;
import de.siegmar.fastcsv.reader.CsvReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** Rows as JSON objects of strings. FastCSV's callback lends each cell, so none becomes a String. */
final class CsvRows implements Records {
  private final Iterator<byte[]> rows;

  CsvRows(InputStream bytes) {
    var text = new InputStreamReader(bytes, StandardCharsets.UTF_8);
    rows = CsvReader.builder().build(new ToJson(), text).iterator();
  }

  @Override
  public byte[] next() {
    return rows.hasNext() ? rows.next() : null;
  }

  private static final class ToJson extends AbstractBaseCsvCallbackHandler<byte[]> {
    private final List<String> header = new ArrayList<>();
    private JsonRows json;

    @Override
    protected void handleField(int column, char[] chars, int offset, int length, boolean quoted) {
      try {
        if (json == null) {
          header.add(new String(chars, offset, length));
        } else {
          json.field(column).writeString(chars, offset, length);
        }
      } catch (IOException failure) {
        throw new UncheckedIOException(failure);
      }
    }

    /** The reader skips the null that the header gives. */
    @Override
    protected byte[] buildRecord() {
      try {
        if (json != null) {
          return json.take();
        }
        json = new JsonRows(header.stream());
        return null;
      } catch (IOException failure) {
        throw new UncheckedIOException(failure);
      }
    }
  }
}

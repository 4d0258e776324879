package peer;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.InputStream;

/**
 * The items of {@code Records}. Jackson's streaming parser only finds where each starts and ends,
 * and its bytes are copied out, which is cheaper than writing it again token by token.
 */
final class CloudTrailEvents implements Records {
  private final Window window;
  private final JsonParser parser;
  private long lastEnd;

  CloudTrailEvents(InputStream bytes) throws IOException {
    window = new Window(bytes);
    parser = Reading.JSON.createParser(new Feed());
    parser.nextToken();
    for (String name; (name = parser.nextFieldName()) != null; parser.skipChildren()) {
      if (parser.nextToken() == JsonToken.START_ARRAY && name.equals("Records")) {
        return;
      }
    }
    throw new IOException("the object has no Records");
  }

  @Override
  public byte[] next() throws IOException {
    if (parser.isClosed() || parser.nextToken() != JsonToken.START_OBJECT) {
      parser.close();
      return null;
    }
    long start = parser.currentTokenLocation().getByteOffset();
    parser.skipChildren();
    lastEnd = parser.currentLocation().getByteOffset();
    return window.copy(start, lastEnd);
  }

  /** Gives the parser the window's bytes, which keeps those of the unfinished event. */
  private final class Feed extends InputStream {
    private long fed;

    @Override
    public int read(byte[] into, int offset, int most) throws IOException {
      if (fed == window.start() + window.length() && !window.advance(lastEnd)) {
        return -1;
      }
      int from = (int) (fed - window.start());
      int count = Math.min(most, window.length() - from);
      System.arraycopy(window.bytes(), from, into, offset, count);
      fed += count;
      return count;
    }

    @Override
    public int read() throws IOException {
      var one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : one[0] & 0xFF;
    }
  }
}

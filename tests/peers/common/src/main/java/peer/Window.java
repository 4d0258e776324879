package peer;

import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;

/** The part of a stream that records have not been cut from yet. Offsets are the stream's. */
final class Window {
  /** It starts small, for small objects, and grows to what stays in a core's cache. */
  private static final int FIRST_SIZE = 8 << 10;

  private static final int USUAL_SIZE = 256 << 10;

  private final InputStream stream;
  private byte[] bytes = new byte[FIRST_SIZE];
  private long start;
  private int length;

  Window(InputStream stream) {
    this.stream = stream;
  }

  byte[] bytes() {
    return bytes;
  }

  long start() {
    return start;
  }

  int length() {
    return length;
  }

  /** Forgets all before {@code keepFrom}, reads on, and tells whether there was more. */
  boolean advance(long keepFrom) throws IOException {
    int kept = (int) (start + length - keepFrom);
    boolean grows = length == bytes.length && (length < USUAL_SIZE || kept > length / 2);
    byte[] next = grows ? new byte[2 * length] : bytes;
    System.arraycopy(bytes, length - kept, next, 0, kept);
    bytes = next;
    start = keepFrom;
    length = kept + stream.readNBytes(bytes, kept, bytes.length - kept);
    return length > kept;
  }

  byte[] copy(long from, long to) {
    return Arrays.copyOfRange(bytes, (int) (from - start), (int) (to - start));
  }
}

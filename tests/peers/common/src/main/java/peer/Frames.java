package peer;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * Cuts lines, or the text between tags, from bytes. It searches a Latin-1 copy of them, because
 * String.indexOf is the one search that the JVM does with vector instructions.
 */
final class Frames {
  private final Window window;
  private String text = "";
  private int position;

  Frames(InputStream bytes) {
    this.window = new Window(bytes);
  }

  byte[] nextLine() throws IOException {
    int end;
    while ((end = text.indexOf('\n', position)) < 0) {
      if (!readMore()) {
        return text.isEmpty() ? null : cut(0, text.length(), text.length());
      }
    }
    return cut(position, end, end + 1);
  }

  /** No XML parser is needed to find tags, and one would cost several times as much. */
  Records between(String startTag, String endTag) {
    return () -> {
      do {
        int start = text.indexOf(startTag, position);
        int end = start < 0 ? -1 : text.indexOf(endTag, start);
        if (end >= 0) {
          return cut(start, end + endTag.length(), end + endTag.length());
        }
      } while (readMore());
      return null;
    };
  }

  private byte[] cut(int start, int end, int next) {
    position = next;
    return Arrays.copyOfRange(window.bytes(), start, end);
  }

  private boolean readMore() throws IOException {
    boolean more = window.advance(window.start() + position);
    text = new String(window.bytes(), 0, window.length(), StandardCharsets.ISO_8859_1);
    position = 0;
    return more;
  }
}

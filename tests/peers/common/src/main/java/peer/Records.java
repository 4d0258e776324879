package peer;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.function.Function;

/** The records of one object, read as they are asked for. */
interface Records {
  /** The next record; null at the end, and ever after. */
  byte[] next() throws IOException;

  /** What {@code wrap} makes of each record, one at a time. */
  default Iterator<Object> iterator(Function<byte[], Object> wrap) {
    return new Iterator<>() {
      private byte[] ahead;

      @Override
      public boolean hasNext() {
        try {
          ahead = ahead == null ? Records.this.next() : ahead;
        } catch (IOException failure) {
          throw new UncheckedIOException(failure);
        }
        return ahead != null;
      }

      @Override
      public Object next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        byte[] record = ahead;
        ahead = null;
        return wrap.apply(record);
      }
    };
  }
}

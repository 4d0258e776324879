package peer;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** The events' schema. A peer is given it, where Sluicebox has to infer it. */
final class EventColumns {
  static final List<String> NAMES =
      List.of(
          "id", "time", "level", "service", "trace_id", "span_id", "method", "path", "status",
          "duration_ms", "user", "message");

  /** A dictionary would be built for these and then given up. */
  static final List<String> SELDOM_REPEATED =
      List.of("id", "time", "trace_id", "span_id", "path", "user");

  private static final SerializedString[] EXPECTED =
      NAMES.stream().map(SerializedString::new).toArray(SerializedString[]::new);

  private EventColumns() {}

  static boolean isNumber(String name) {
    return name.equals("status") || name.equals("duration_ms");
  }

  /** UTF-8 bytes, a Long or null for each column. Names that come in order need no look-up. */
  static Object[] parse(byte[] json) throws IOException {
    var cells = new Object[EXPECTED.length];
    try (JsonParser parser = Reading.JSON.createParser(json)) {
      parser.nextToken();
      for (int column = 0; ; column = (column + 1) % cells.length) {
        if (!parser.nextFieldName(EXPECTED[column])) {
          if (parser.currentToken() != JsonToken.FIELD_NAME) {
            return cells;
          }
          column = NAMES.indexOf(parser.currentName());
        }
        cells[column] =
            switch (parser.nextToken()) {
              case VALUE_STRING -> parser.getText().getBytes(StandardCharsets.UTF_8);
              case VALUE_NUMBER_INT -> Long.valueOf(parser.getLongValue());
              case VALUE_NULL -> null;
              default -> throw new IOException("a value does not fit the schema");
            };
      }
    }
  }
}

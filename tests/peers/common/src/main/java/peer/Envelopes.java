package peer;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.internals.RecordHeaders;

/** Reads JSON envelopes of text and JSON, with Jackson's streaming parser. It knows no binary. */
final class Envelopes {
  private Envelopes() {}

  static ProducerRecord<byte[], byte[]> restore(byte[] line, String topic) throws IOException {
    byte[] key = null;
    byte[] value = null;
    Integer partition = null;
    Long timestamp = null;
    var headers = new RecordHeaders();
    try (JsonParser parser = Reading.JSON.createParser(line)) {
      parser.nextToken();
      for (String member; (member = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (member) {
          case "key" -> key = content(parser, line);
          case "value" -> value = content(parser, line);
          case "headers" -> {
            for (String name; (name = parser.nextFieldName()) != null; ) {
              parser.nextToken();
              headers.add(name, content(parser, line));
            }
          }
          case "metadata" -> {
            for (String name; (name = parser.nextFieldName()) != null; ) {
              parser.nextToken();
              if (name.equals("partition")) {
                partition = parser.getIntValue();
              } else if (name.equals("timestamp")) {
                timestamp = parser.getLongValue();
              }
            }
          }
          default -> parser.skipChildren();
        }
      }
    }
    return new ProducerRecord<>(topic, partition, timestamp, key, value, headers);
  }

  /** Embedded JSON is copied from the line, which is cheaper than writing it again. */
  private static byte[] content(JsonParser parser, byte[] line) throws IOException {
    if (!parser.currentToken().isStructStart()) {
      boolean isNull = parser.currentToken() == JsonToken.VALUE_NULL;
      return isNull ? null : parser.getText().getBytes(StandardCharsets.UTF_8);
    }
    int start = (int) parser.currentTokenLocation().getByteOffset();
    parser.skipChildren();
    return Arrays.copyOfRange(line, start, (int) parser.currentLocation().getByteOffset());
  }
}

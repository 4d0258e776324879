package peer;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.UncheckedIOException;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** An object that an S3 event notification names. */
record ObjectName(String bucket, String key) {
  private static final ObjectMapper JSON = new ObjectMapper();

  static List<ObjectName> allIn(String notification) {
    var objects = new ArrayList<ObjectName>();
    try {
      for (JsonNode event : JSON.readTree(notification).path("Records")) {
        JsonNode s3 = event.path("s3");
        String key = s3.path("object").path("key").asText();
        String bucket = s3.path("bucket").path("name").asText();
        objects.add(new ObjectName(bucket, URLDecoder.decode(key, StandardCharsets.UTF_8)));
      }
    } catch (JsonProcessingException malformed) {
      throw new UncheckedIOException(malformed);
    }
    return objects;
  }

  boolean isGzip() {
    return key.endsWith(".gz");
  }

  boolean isZstd() {
    return key.endsWith(".zst");
  }
}

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Accepts a presigned URL for kafka-cluster:Connect in eu-west-1, until its access key expires. */
public final class MskValidator implements AuthenticateCallbackHandler {
  private static final String HOST = "kafka.eu-west-1.amazonaws.com";
  private static final String SCOPE = "eu-west-1/kafka-cluster/aws4_request";

  private record Token(
      String value, long lifetimeMs, Set<String> scope, String principalName, Long startTimeMs)
      implements OAuthBearerToken {}

  private String secret;

  @Override
  public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> jaas) {
    secret = (String) jaas.get(0).getOptions().get("secret");
  }

  @Override
  public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
    for (Callback callback : callbacks) {
      if (!(callback instanceof OAuthBearerValidatorCallback validation)) {
        throw new UnsupportedCallbackException(callback);
      }
      try {
        String token = validation.tokenValue();
        validation.token(new Token(token, expiry(token), Set.of(), "admin", null));
      } catch (GeneralSecurityException | RuntimeException refusal) {
        validation.error("invalid_token", null, null);
      }
    }
  }

  private long expiry(String token) throws GeneralSecurityException {
    URI url = URI.create(new String(Base64.getUrlDecoder().decode(token), UTF_8));
    Map<String, String> query = new TreeMap<>();
    for (String pair : url.getRawQuery().split("&")) {
      String[] parts = pair.split("=", 2);
      query.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
    }
    String signature = query.remove("X-Amz-Signature");
    boolean namesAgent = query.remove("User-Agent") != null;
    String[] credential = query.get("X-Amz-Credential").split("/", 3);
    long expiry = 1000 * Long.parseLong(credential[0].substring("EXPIRES".length()));
    boolean valid =
        namesAgent
            && !token.endsWith("=")
            && url.getHost().equals(HOST)
            && query.get("Action").equals("kafka-cluster:Connect")
            && query.get("X-Amz-Expires").equals("900")
            && query.containsKey("X-Amz-Security-Token")
            && credential[2].equals(SCOPE)
            && signature.equals(sign(query, credential[1] + "/" + SCOPE))
            && System.currentTimeMillis() < expiry;
    if (!valid) {
      throw new GeneralSecurityException("refused");
    }
    return expiry;
  }

  private String sign(Map<String, String> query, String scope) throws GeneralSecurityException {
    StringJoiner sorted = new StringJoiner("&");
    query.forEach((name, value) -> sorted.add(name + "=" + URLEncoder.encode(value, UTF_8)));
    String request = "GET\n/\n" + sorted + "\nhost:" + HOST + "\n\nhost\n" + sha256("");
    byte[] key = ("AWS4" + secret).getBytes(UTF_8);
    for (String part : scope.split("/")) {
      key = hmac(key, part);
    }
    String date = query.get("X-Amz-Date");
    String signed = String.join("\n", "AWS4-HMAC-SHA256", date, scope, sha256(request));
    return HexFormat.of().formatHex(hmac(key, signed));
  }

  private static String sha256(String text) throws GeneralSecurityException {
    byte[] hash = MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8));
    return HexFormat.of().formatHex(hash);
  }

  private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(text.getBytes(UTF_8));
  }

  @Override
  public void close() {}
}

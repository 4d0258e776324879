import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Makes the running JDK trust exactly the authorities in a PEM bundle: TrustBundle FILE. */
class TrustBundle {
    public static void main(String[] args) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        try (var bundle = Files.newInputStream(Path.of(args[0]))) {
            for (var authority : CertificateFactory.getInstance("X.509").generateCertificates(bundle)) {
                store.setCertificateEntry("authority-" + store.size(), authority);
            }
        }
        var cacerts = Path.of(System.getProperty("java.home"), "lib", "security", "cacerts");
        // It is a hard link into the package cache, which must not change.
        Files.delete(cacerts);
        try (var out = Files.newOutputStream(cacerts)) {
            store.store(out, "changeit".toCharArray());
        }
    }
}

package peer;

import java.io.IOException;
import java.io.InputStream;
import java.util.function.Function;
import org.apache.camel.Exchange;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.aws2.s3.AWS2S3Constants;
import org.apache.camel.component.kafka.KafkaConstants;
import org.apache.camel.main.Main;
import org.apache.camel.support.DefaultMessage;
import org.apache.camel.support.SynchronizationAdapter;
import org.apache.camel.util.IOHelper;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.http.apache5.Apache5HttpClient;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.sqs.SqsClient;

/** SQS notifications to S3 objects to records to Kafka, at least once, on Apache Camel. */
public final class Ingest extends RouteBuilder {
  private static final String OBJECT = "object";
  private static final int CONNECTIONS = 256;
  private static final Reading READING = Reading.fromEnvironment();

  /** Runs until killed, with the settings of the workload that the one argument names. */
  public static void main(String[] args) throws InterruptedException {
    var http = Apache5HttpClient.builder().maxConnections(CONNECTIONS).build();
    var main = new Main();
    main.bind("sqs", SqsClient.builder().httpClient(http).build());
    main.bind(
        "s3",
        S3Client.builder()
            .httpClient(http)
            .forcePathStyle(true)
            .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
            .build());
    main.setPropertyPlaceholderLocations(
        "classpath:" + args[0] + ".properties;optional=true,classpath:application.properties");
    main.configure().addRoutesBuilder(new Ingest());
    main.start();
    System.err.println("{\"message\":\"pipeline started\"}");
    // Camel's own threads are daemons, which would not keep the JVM alive.
    Thread.currentThread().join();
  }

  /** The consumer deletes a message when its exchange completes, which is after Kafka's acks. */
  @Override
  public void configure() {
    from("aws2-sqs:ingest?amazonSQSClient=#sqs&queueUrl=RAW({{env:QUEUE_URL}})&{{polling}}"
            + "&concurrentConsumers={{consumers}}&maxMessagesPerPoll={{messages-per-poll}}")
        .split()
        .body(String.class, ObjectName::allIn)
        .process(Ingest::nameObject)
        .to("aws2-s3:notified?amazonS3Client=#s3&operation=getObject")
        .process(Ingest::readRecords)
        .to("kafka:{{env:TOPIC}}?lingerMs={{linger}}");
  }

  private static void nameObject(Exchange exchange) {
    var message = exchange.getMessage();
    ObjectName object = message.getBody(ObjectName.class);
    exchange.setProperty(OBJECT, object);
    message.setHeader(AWS2S3Constants.OVERRIDE_BUCKET_NAME, object.bucket());
    message.setHeader(AWS2S3Constants.KEY, object.key());
  }

  /** The producer sends each element of an iterator, which spares an exchange for every record. */
  private static void readRecords(Exchange exchange) throws IOException {
    var message = exchange.getMessage();
    var object = exchange.getProperty(OBJECT, ObjectName.class);
    InputStream bytes = READING.unpack(object, message.getBody(InputStream.class));
    exchange.getExchangeExtension().addOnCompletion(closing(bytes));
    // Otherwise the headers of SQS and S3 would be copied to every record.
    message.getHeaders().clear();
    message.setBody(READING.records(bytes).iterator(READING.isKeyed() ? keying(exchange) : it -> it));
  }

  /** A key needs a message. One serves all records, because each is sent before the next is read. */
  private static Function<byte[], Object> keying(Exchange exchange) {
    var keyed = new DefaultMessage(exchange);
    return record -> {
      keyed.setBody(record);
      keyed.setHeader(KafkaConstants.KEY, READING.key(record));
      return keyed;
    };
  }

  private static SynchronizationAdapter closing(InputStream bytes) {
    return new SynchronizationAdapter() {
      @Override
      public void onDone(Exchange exchange) {
        IOHelper.close(bytes);
      }
    };
  }
}
